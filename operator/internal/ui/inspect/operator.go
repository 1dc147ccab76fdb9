package inspect

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/lease"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

const (
	// leaseSlack allows for a clock that differs from the operator's, and for a standby that is taking over.
	leaseSlack = 15 * time.Second
	// leaseInterval is how long an answer is kept, and how long a read may take.
	leaseInterval = 2 * time.Second
)

// Operator tells from its Lease whether the operator runs. It is not safe for concurrent use.
type Operator struct {
	Client client.Reader

	presence explain.Presence
	read     time.Time
}

// Presence asks the cluster only now and then, since a watch may call it at every change.
func (o *Operator) Presence() explain.Presence {
	if time.Since(o.read) > leaseInterval {
		ctx, cancel := context.WithTimeout(context.Background(), leaseInterval)
		defer cancel()
		o.presence, o.read = readPresence(ctx, o.Client), time.Now()
	}
	return o.presence
}

// readPresence looks in every namespace, because the operator may be installed in any.
func readPresence(ctx context.Context, c client.Reader) (presence explain.Presence) {
	var leases coordinationv1.LeaseList
	if c.List(ctx, &leases, client.MatchingFields{"metadata.name": lease.Name}) != nil {
		return presence
	}
	for _, found := range leases.Items {
		spec := found.Spec
		lasts := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second + leaseSlack
		held := ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil &&
			time.Since(spec.RenewTime.Time) < lasts
		presence = explain.Presence{Known: true, Runs: presence.Runs || held}
	}
	return presence
}

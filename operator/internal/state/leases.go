package state

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"golang.org/x/sync/singleflight"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// Leases lists those of a namespace for the leader check. Its zero value is ready for use.
type Leases struct {
	loading singleflight.Group
	// recent has a []checks.Lease by namespace.
	recent sync.Map
}

// List shares a long list among the Contexts that ask at about the same time, or a rollout to thousands
// of copies in one namespace would list thousands of Leases for each.
func (l *Leases) List(ctx context.Context, c client.Reader, namespace string) ([]checks.Lease, error) {
	const timePerLease, shortList = time.Millisecond, 50
	value, err, _ := l.loading.Do(namespace, func() (any, error) {
		if recent, found := l.recent.Load(namespace); found {
			return recent, nil
		}
		leases, err := listLeases(ctx, c, namespace)
		if err == nil && len(leases) > shortList {
			l.recent.Store(namespace, leases)
			time.AfterFunc(time.Duration(len(leases))*timePerLease, func() { l.recent.Delete(namespace) })
		}
		return leases, err
	})
	leases, _ := value.([]checks.Lease)
	return leases, err
}

func listLeases(ctx context.Context, c client.Reader, namespace string) (leases []checks.Lease, _ error) {
	for page, more := (&coordinationv1.LeaseList{}), true; more; more = page.Continue != "" {
		next := page.Continue
		page = &coordinationv1.LeaseList{}
		err := c.List(ctx, page, client.InNamespace(namespace), client.Limit(cache.PageSize), client.Continue(next))
		if err != nil {
			return nil, err
		}
		for _, lease := range page.Items {
			leases = append(leases, checks.Lease{
				Namespace: namespace,
				Holder:    ptr.Deref(lease.Spec.HolderIdentity, ""),
				Renewed:   ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time,
				Duration:  time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
			})
		}
	}
	return leases, nil
}

// Package autocreate creates the default Contexts of classes that have autoCreate.
package autocreate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Reconciler has the key of the Context that may be missing.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock
	Queue  *queue.Queue
	Events state.Events
	// Namespace is the operator's own.
	Namespace string

	Classes        *cache.Cache[v1alpha1.ControllerClass]
	Contexts       state.Contexts
	Namespaces     state.Namespaces
	ContextRecords state.ContextRecords

	// missingSince has, for each Context that a restore may bring, when it was first found missing.
	missingSince queue.PerKey[time.Time]
}

// Reconcile makes the Context that a class wants in a namespace. It never changes or deletes one.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) error {
	missingSince := *r.missingSince.Of(key)
	r.missingSince.Forget(key)
	class, namespace := r.Classes.Get("", key.Name), r.Namespaces.Get("", key.Namespace)
	if class == nil || !class.Spec.AutoCreate || class.DeletionTimestamp != nil ||
		r.Contexts.Get(key.Namespace, key.Name) != nil {
		return nil
	}
	if namespace == nil || namespace.DeletionTimestamp != nil ||
		(r.isReserved(namespace) && !policy.Names(class, namespace.Name)) {
		return nil
	}
	// The class's status reports a selector that cannot be read.
	selected, _ := policy.Selects(class, policy.Tenant{Namespace: key.Namespace, Labels: namespace.Labels})
	if !selected {
		return nil
	}
	for _, annotations := range []map[string]string{class.Annotations, namespace.Annotations} {
		if suspension := suspend.Read(annotations, v1alpha1.SuspendAnnotation, r.Clock.Now()); suspension.Active {
			r.Queue.WakeAt(key, suspension.Until, queue.PriorityNormal)
			return nil
		}
	}
	now := r.Clock.Now()
	hasRecord := r.ContextRecords.Load(state.OwnerOf(key)).Value != nil
	if until, why := awaitRestore(class, namespace, hasRecord, cmp.Or(missingSince, now)); now.Before(until) {
		*r.missingSince.Of(key) = cmp.Or(missingSince, now)
		r.Queue.WakeAt(key, until, queue.PriorityNormal)
		if missingSince.IsZero() {
			r.Events.Publish(ctx, class, &action.Event{Reason: "AutoCreateDelayed", Message: fmt.Sprintf(
				"The default Context of namespace %s is not created until %s, because %s and a restore may still "+
					"bring its Context",
				key.Namespace, until.UTC().Format(time.RFC3339), why)})
		}
		return nil
	}
	created := &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := r.Client.Create(ctx, created); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	r.Contexts.Put(created)
	return nil
}

// isReserved is true for the namespaces of Kubernetes, of the operator and of controllers. A copy with
// rights there could read the credentials of the cluster or of other tenants.
func (r *Reconciler) isReserved(namespace *metav1.ObjectMeta) bool {
	fromPackage := inventory.OwnerOf(namespace.Labels).Class != ""
	return strings.HasPrefix(namespace.Name, "kube-") || namespace.Name == r.Namespace || fromPackage ||
		namespace.Annotations[namespaces.CreatedForAnnotation] != ""
}

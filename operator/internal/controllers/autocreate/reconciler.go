// Package autocreate creates the default Contexts of classes that have autoCreate.
package autocreate

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Reconciler has the key of the Context that may be missing.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock
	Queue  *queue.Queue

	Classes    *cache.Cache[v1alpha1.ControllerClass]
	Contexts   state.Contexts
	Namespaces state.Namespaces
}

// Reconcile makes the Context that a class wants in a namespace. It never changes or deletes one.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) error {
	class, namespace := r.Classes.Get("", key.Name), r.Namespaces.Get("", key.Namespace)
	if class == nil || !class.Spec.AutoCreate || class.DeletionTimestamp != nil || r.Contexts.Get(key.Namespace, key.Name) != nil {
		return nil
	}
	if namespace == nil || namespace.DeletionTimestamp != nil || namespace.Annotations[state.CreatedForAnnotation] != "" {
		return nil
	}
	if inventory.OwnerOf(namespace.Labels).Class != "" {
		return nil // a package brought it
	}
	// The class's status reports a selector that cannot be read.
	if selected, _ := policy.Selects(class, policy.Tenant{Namespace: key.Namespace, Labels: namespace.Labels}); !selected {
		return nil
	}
	for _, annotations := range []map[string]string{class.Annotations, namespace.Annotations} {
		if suspension := suspend.Read(annotations, v1alpha1.SuspendAnnotation, r.Clock.Now()); suspension.Active {
			r.Queue.WakeAt(key, suspension.Until, queue.PriorityNormal)
			return nil
		}
	}
	created := &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := r.Client.Create(ctx, created); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	r.Contexts.Put(created)
	return nil
}

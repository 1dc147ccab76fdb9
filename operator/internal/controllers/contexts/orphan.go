package contexts

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
)

// An orphan is a record whose Context was deleted without its finalizer, as by a tenant or a
// restore. Its controller is kept for the Context's return, but stays under the admin's stops.

// standInFor fills in the pass over an orphan.
func (p *pass) standInFor(ctx context.Context, key types.NamespacedName, namespace *metav1.ObjectMeta) error {
	if namespace == nil {
		// Removing a controller is too grave to rest on a watch that may be behind.
		if err := p.Client.Get(ctx, queue.NameKey(key.Namespace), &corev1.Namespace{}); err == nil {
			return errPassOver
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		namespace = &metav1.ObjectMeta{Name: key.Namespace, DeletionTimestamp: &metav1.Time{Time: p.Clock.Now()}}
	}
	class := p.PlacedClass(key.Name)
	p.observed.Context = situation.StandIn(p.owner, p.ContextRecords.Load(p.owner).Value, class, p.Clock.Now())
	if status := p.memory.orphanStatus; status != nil {
		p.observed.Context.Status = *status
	}
	p.observed.Namespace, p.observed.Orphan = namespace, true
	if p.Orphans.Add(p.owner) {
		p.Wake.WakeClass(key.Name)
	}
	return nil
}

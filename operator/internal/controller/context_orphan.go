package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// An orphan is a record whose Context was deleted without its finalizer, as by a tenant or a
// restore. Its controller is kept for the Context's return, but stays under the admin's stops.

// standInFor fills in the pass over an orphan.
func (p *contextPass) standInFor(ctx context.Context, key types.NamespacedName, namespace *metav1.ObjectMeta) error {
	if namespace == nil {
		// Removing a controller is too grave to rest on a watch that may be behind.
		if err := p.client.Get(ctx, classKey(key.Namespace), &corev1.Namespace{}); err == nil {
			return errPassOver
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		namespace = &metav1.ObjectMeta{Name: key.Namespace, DeletionTimestamp: &metav1.Time{Time: p.Clock.Now()}}
	}
	class := p.classes.Get("", key.Name)
	p.observed.Context = plan.StandIn(p.owner, p.contextRecords.Load(p.owner).Value, class, p.Clock.Now())
	p.observed.Context.Status = p.memory.orphanStatus
	p.observed.Namespace, p.observed.Orphan = namespace, true
	if _, known := p.orphans.LoadOrStore(p.owner, true); !known {
		p.enqueueClass(key.Name)
	}
	return nil
}

func (o *operator) enqueueOrphans() {
	o.orphans.Range(func(key, _ any) bool {
		owner, _ := key.(inventory.Owner)
		o.enqueueOwner(owner)
		return true
	})
}

// orphansOf gives the namespaces of a class's orphans.
func (o *operator) orphansOf(class string) (namespaces []string) {
	for _, stored := range o.contextRecords.Group(class) {
		if stored.Value != nil && o.contexts.Get(stored.Owner.Namespace, class) == nil {
			namespaces = append(namespaces, stored.Owner.Namespace)
		}
	}
	return namespaces
}

// Package update writes the status and the finalizer of Stagger's own kinds, and enters the answer
// in their cache.
package update

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// object is a pointer to one of Stagger's own kinds.
type object[T any] interface {
	*T
	client.Object
}

// Status writes the status that set fills in. It fails if the object has changed since it was seen, so that no status
// describes a spec that is gone. It gives the object as it then is.
func Status[T any, P object[T]](
	ctx context.Context, c client.Client, cached *cache.Cache[T], seen P, set func(P),
) (P, error) {
	next, _ := seen.DeepCopyObject().(P)
	set(next)
	if err := c.Status().Update(ctx, next); err != nil {
		return seen, client.IgnoreNotFound(err)
	}
	return cached.Put(next), nil
}

// Finalizer puts Stagger's finalizer on an object or takes it off.
func Finalizer[T any, P object[T]](
	ctx context.Context, c client.Client, cached *cache.Cache[T], seen P, held bool,
) (P, error) {
	if slices.Contains(seen.GetFinalizers(), v1alpha1.Finalizer) == held {
		return seen, nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(seen.GetFinalizers()), func(finalizer string) bool {
		return finalizer == v1alpha1.Finalizer
	})
	if held {
		finalizers = append(finalizers, v1alpha1.Finalizer)
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": seen.GetResourceVersion(), "finalizers": finalizers},
	})
	if err != nil {
		return seen, err
	}
	next := P(new(T))
	next.SetNamespace(seen.GetNamespace())
	next.SetName(seen.GetName())
	if err := c.Patch(ctx, next, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return seen, err
	}
	if held && len(next.GetManagedFields()) == 0 {
		if err := trackFields(ctx, c, next); err != nil {
			return seen, err
		}
	}
	if len(finalizers) == 0 && seen.GetDeletionTimestamp() != nil {
		cached.Forget(seen.GetNamespace(), seen.GetName(), seen.GetUID())
		return next, nil
	}
	return cached.Put(next), nil
}

// trackFields makes the API server note who writes what, which it does not for an object that was
// applied with no fields. kubectl would take a pause on such an object for its own, and remove it.
func trackFields(ctx context.Context, c client.Client, object client.Object) error {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]any{
		"apiVersion": kind.GroupVersion().String(),
		"kind":       kind.Kind,
		"metadata": map[string]any{
			"name": object.GetName(), "uid": object.GetUID(), "finalizers": []string{v1alpha1.Finalizer},
		},
	})
	if err != nil {
		return err
	}
	return c.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, patch))
}

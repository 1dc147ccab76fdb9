package contexts

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// singleObjectWatch watches the one object that a Context waits for and that no other watch shows: somebody
// else's of the same name, or a managed one with a finalizer. That spares polling it.
type singleObjectWatch struct {
	ref    inventory.Ref
	cancel context.CancelFunc
}

// watch calls changed once the watch is up, since the object may have changed before that, and
// whenever its owner, its offer for adoption or its finalizers change. A nil ref ends the watch.
func (w *singleObjectWatch) watch(lifetime context.Context, c client.WithWatch, ref *inventory.Ref, changed func()) {
	if ref != nil && *ref == w.ref {
		return
	}
	w.stop()
	if ref == nil {
		return
	}
	object, list := cache.Metadata(ref.GVK())
	watched := cache.New(cache.Options[string]{
		Object: object, List: list,
		Filter: []client.ListOption{
			client.InNamespace(ref.Namespace), client.MatchingFields{"metadata.name": ref.Name},
		},
		Reduce: func(object client.Object) *string {
			return new(inventory.Hash([]any{
				inventory.OwnerOf(object.GetLabels()), object.GetAnnotations()[v1alpha1.AdoptAnnotation],
				object.GetFinalizers(),
			}))
		},
		OnChange: func(before, after *string) {
			if before != nil && (after == nil || *before != *after) {
				changed()
			}
		},
	})
	ctx, cancel := context.WithCancel(lifetime)
	w.ref, w.cancel = *ref, cancel
	go watched.Run(ctx, c)
	go func() {
		select {
		case <-watched.Synced():
			changed()
		case <-ctx.Done():
		}
	}()
}

func (w *singleObjectWatch) stop() {
	if w.cancel != nil {
		w.cancel()
	}
	*w = singleObjectWatch{}
}

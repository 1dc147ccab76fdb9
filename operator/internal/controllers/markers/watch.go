package markers

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// managedWatch shows the objects of one kind in one namespace that are selected or marked.
type managedWatch struct {
	id, namespace string
	kind          schema.GroupVersionKind
	known         []marker.Setting
	// views start with that of the marked objects.
	views []*cache.Cache[marker.Object]
	stop  context.CancelFunc

	mu sync.Mutex
	// unseen names the objects that need a look, so that a pass costs what has changed.
	unseen  sets.Set[string]
	listErr error
	// listFaults counts the passing errors in a row of its lists.
	listFaults atomic.Int32
}

// managedWatchID is the same for goals that one watch serves.
func managedWatchID(goal *marker.Goal) string {
	parts := []any{goal.Known}
	for _, selector := range goal.Selectors {
		parts = append(parts, selector.ObjectSelector)
	}
	return inventory.Hash(parts)
}

// watchManaged calls changed for each change, each first list, and each list that fails.
func (r *Reconciler) watchManaged(
	namespace string, kind schema.GroupVersionKind, goal *marker.Goal, changed func(),
) (*managedWatch, error) {
	ctx, cancel := context.WithCancel(r.Leader.Lifetime)
	w := &managedWatch{
		id:        managedWatchID(goal),
		namespace: namespace,
		kind:      kind,
		known:     goal.Known,
		stop:      cancel,
		unseen:    sets.New[string](),
	}
	// A reflector keeps its errors to itself, and tries again for ever.
	reporting := interceptor.NewClient(r.Client, interceptor.Funcs{
		List: func(
			ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption,
		) error {
			err := c.List(ctx, list, options...)
			if err == nil {
				w.listFaults.Store(0)
			} else if !isOutdatedList(err) && (!mayPass(err) || w.listFaults.Add(1) > faultsTolerated) {
				w.locked(func() { w.listErr = err })
				changed()
			}
			return err
		},
		// Where checks or sleep watch the whole kind, the views are fed from that watch.
		Watch: r.Managed.Watch,
	})
	for i, query := range append([]marker.Query{{Labels: marker.Label}}, marker.Queries(goal.Selectors)...) {
		selector, err := labels.Parse(query.Labels)
		if err != nil {
			cancel()
			return nil, err
		}
		filter := []client.ListOption{client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector}}
		if query.Name != "" {
			filter = append(filter, client.MatchingFields{"metadata.name": query.Name})
		}
		object, list := w.empty()
		view := cache.New(cache.Options[marker.Object]{
			Object: object, List: list, Filter: filter,
			Reduce: func(object client.Object) *marker.Object {
				subject := goal.Subject(object.GetName(), object.GetLabels())
				if !selector.Matches(labels.Set(subject.Labels)) ||
					i > 0 &&
						!slices.ContainsFunc(goal.Selectors, func(s gate.Selector) bool { return s.Matches(subject) }) {
					return nil
				}
				return marker.Read(object, w.known)
			},
			OnChange: func(before, after *marker.Object) {
				if after == nil {
					after = before
				}
				w.lookAt(after.Name)
				changed()
			},
		})
		w.views = append(w.views, view)
		go view.Run(ctx, reporting)
		go func() {
			select {
			case <-view.Synced():
				changed()
			case <-ctx.Done():
			}
		}()
	}
	return w, nil
}

// empty gives the kind as metadata where that is enough.
func (w *managedWatch) empty() (client.Object, client.ObjectList) {
	if !slices.ContainsFunc(w.known, func(s marker.Setting) bool { return s.Slot.IsField() }) {
		return cache.Metadata(w.kind)
	}
	object, list := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
	object.SetGroupVersionKind(w.kind)
	list.SetGroupVersionKind(w.kind.GroupVersion().WithKind(w.kind.Kind + "List"))
	return object, list
}

func (w *managedWatch) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// synced reports whether every first list is in, or else why one is not.
func (w *managedWatch) synced() (_ bool, err error) {
	w.locked(func() { err = w.listErr })
	for _, view := range w.views {
		select {
		case <-view.Synced():
		default:
			return false, err
		}
	}
	return err == nil, err
}

func (w *managedWatch) lookAt(names ...string) { w.locked(func() { w.unseen.Insert(names...) }) }

func (w *managedWatch) lookAtAll() {
	for _, view := range w.views {
		for _, object := range view.All() {
			w.lookAt(object.Name)
		}
	}
}

// next gives an object that needs a look.
func (w *managedWatch) next() (name string, found bool) {
	w.locked(func() {
		name, found = w.unseen.PopAny()
		if !found {
			w.unseen = sets.New[string]() // a map never gives back its room
		}
	})
	return name, found
}

// get gives the newest form of an object that any view has, or nil.
func (w *managedWatch) get(name string) (newest *marker.Object) {
	for _, view := range w.views {
		object := view.Get(w.namespace, name)
		if object == nil {
			continue
		}
		if newest == nil {
			newest = object
			continue
		}
		order, _ := resourceversion.CompareResourceVersion(object.ResourceVersion, newest.ResourceVersion)
		if order > 0 {
			newest = object
		}
	}
	return newest
}

// put takes what the API server answered, and gives it reduced.
func (w *managedWatch) put(object client.Object) *marker.Object {
	reduced := marker.Read(object, w.known)
	for i, view := range w.views {
		if view.Get(w.namespace, reduced.Name) != nil || i == 0 && reduced.IsLabelled() {
			view.Put(object)
		}
	}
	return reduced
}

// isOutdatedList recognises the errors that a reflector mends by listing afresh.
func isOutdatedList(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

package managed

import (
	"context"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// kindWatch is the watch of one kind.
type kindWatch struct {
	cache *cache.Cache[checks.Object]
	stop  context.CancelFunc
	// failure says why the last request failed, and is empty if it did not.
	failure atomic.Value
}

// startWatch calls changed with the namespace of an object that changes, or with none where the
// state of the watch does.
func startWatch(lifetime context.Context, api client.WithWatch, now clock.PassiveClock, kind checks.Kind, changed func(namespace string)) *kindWatch {
	ctx, cancel := context.WithCancel(lifetime)
	w := &kindWatch{stop: cancel}
	object, list := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
	object.SetGroupVersionKind(kind.GroupVersionKind)
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	w.cache = cache.New(cache.Options[checks.Object]{
		Object: object, List: list,
		Reduce: func(object client.Object) *checks.Object {
			whole, _ := object.(*unstructured.Unstructured)
			return kind.Reduce(whole, w.cache.Get(whole.GetNamespace(), whole.GetName()), !w.isSynced(), now.Now())
		},
		Groups: func(object *checks.Object) []string { return []string{object.Namespace} },
		OnChange: func(before, after *checks.Object) {
			if after == nil {
				changed(before.Namespace)
			} else if before == nil || *before != *after {
				changed(after.Namespace)
			}
		},
	})
	// A reflector keeps its errors to itself, and tries again for ever.
	note := func(err error) {
		if failure := describeFailure(kind, err); w.failure.Swap(failure) != failure {
			changed("")
		}
	}
	go w.cache.Run(ctx, interceptor.NewClient(api, interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			err := c.List(ctx, list, options...)
			if err != nil {
				note(err)
			}
			return err
		},
		Watch: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
			events, err := c.Watch(ctx, list, options...)
			note(err)
			return events, err
		},
	}))
	go func() {
		select {
		case <-w.cache.Synced():
			changed("")
		case <-ctx.Done():
		}
	}()
	return w
}

// describeFailure gives the same words for as long as a cause lasts, since they are shown in status.
func describeFailure(kind checks.Kind, err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("the operator may not list and watch %s in all namespaces; grant it that", kind.GroupKind())
	}
	return fmt.Sprintf("the API server does not answer for %s; see the operator's log", kind.GroupKind())
}

func (w *kindWatch) problem() string {
	failure, _ := w.failure.Load().(string)
	return failure
}

func (w *kindWatch) isSynced() bool {
	select {
	case <-w.cache.Synced():
		return true
	default:
		return false
	}
}

package cache

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reduced is an object on its way into a Cache.
type reduced[T any] struct {
	metav1.ObjectMeta
	value *T
}

func (r *reduced[T]) key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

func (c *Cache[T]) reduce(item any) *reduced[T] {
	if done, ok := item.(*reduced[T]); ok {
		return done
	}
	object, _ := item.(client.Object)
	result := &reduced[T]{ObjectMeta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
	}}
	c.mu.RLock()
	known := c.entries[result.key()]
	c.mu.RUnlock()
	// Each write comes twice, as its answer and from the watch.
	if result.value = known.value; known.value == nil || known.version != result.ResourceVersion || known.uid != result.UID {
		result.value = c.options.Reduce(object)
	}
	return result
}

// feed is the side of a Cache that client-go's reflector writes to.
type feed[T any] struct{ *Cache[T] }

var _ toolscache.TransformingStore = feed[int]{}

// Transformer reduces objects while the first list is still streaming in.
func (f feed[T]) Transformer() toolscache.TransformFunc {
	return func(item any) (any, error) { return f.reduce(item), nil }
}

func (f feed[T]) Add(object any) error { return f.Update(object) }

func (f feed[T]) Update(object any) error {
	item := f.reduce(object)
	f.update(func(changes *[]change[T]) {
		f.seen = item.ResourceVersion
		f.take(item, changes)
	})
	return nil
}

// take keeps no trace of an object that Reduce turns down, since there may be very many. The watch
// has passed it, so nothing older can follow.
func (f feed[T]) take(item *reduced[T], changes *[]change[T]) {
	if f.set(item, changes); item.value == nil && f.entries[item.key()].version == item.ResourceVersion {
		delete(f.entries, item.key())
	}
}

func (f feed[T]) Delete(object any) error {
	item := f.reduce(object)
	f.update(func(changes *[]change[T]) {
		f.seen = item.ResourceVersion
		if !newer(f.entries[item.key()].version, item.ResourceVersion) {
			f.write(item.key(), entry[T]{}, changes)
		}
	})
	return nil
}

func (f feed[T]) Replace(objects []any, version string) error {
	items := make(map[types.NamespacedName]*reduced[T], len(objects))
	for _, object := range objects {
		item := f.reduce(object)
		items[item.key()] = item
	}
	f.update(func(changes *[]change[T]) {
		// Versions go back when etcd is restored from a backup. Then only the list is true.
		restored := f.seen != "" && newer(f.seen, version)
		f.seen = version
		for key, known := range f.entries {
			if restored || (items[key] == nil && !newer(known.version, version)) {
				f.write(key, entry[T]{}, changes)
			}
		}
		for _, item := range items {
			f.take(item, changes)
		}
	})
	select {
	case <-f.synced:
	default:
		close(f.synced)
	}
	return nil
}

func (feed[T]) Resync() error { return nil }

package cache

import (
	"reflect"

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

// identify gives an object without a value, and what the Cache has for the same version of it, or nil.
func (c *Cache[T]) identify(object client.Object) (_ *reduced[T], known *T) {
	item := &reduced[T]{ObjectMeta: metav1.ObjectMeta{
		Namespace: shared(object.GetNamespace()), Name: shared(object.GetName()),
		UID: types.UID(shared(string(object.GetUID()))), ResourceVersion: shared(object.GetResourceVersion()),
	}}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if stored := c.entries[item.key()]; stored.version == item.ResourceVersion && stored.uid == item.UID {
		return item, stored.value
	}
	return item, nil
}

// reduce spares a second Reduce, since each write comes twice: as its answer and from the watch.
func (c *Cache[T]) reduce(event any) *reduced[T] {
	object, _ := event.(client.Object)
	item, known := c.identify(object)
	item.value = known
	if known == nil {
		item.value = c.options.Reduce(object)
	}
	return item
}

// reduceListed always reads the object, because a restored etcd may give a version out a second time.
// It keeps the known value if that is the same, so that a list reports only what has changed.
func (c *Cache[T]) reduceListed(listed any) *reduced[T] {
	if done, ok := listed.(*reduced[T]); ok {
		return done
	}
	object, _ := listed.(client.Object)
	item, known := c.identify(object)
	item.value = c.options.Reduce(object)
	if reflect.DeepEqual(item.value, known) {
		item.value = known
	}
	return item
}

// feed is the side of a Cache that client-go's reflector writes to.
type feed[T any] struct{ *Cache[T] }

var _ toolscache.TransformingStore = feed[int]{}

// Transformer reduces objects while the first list is still streaming in.
func (f feed[T]) Transformer() toolscache.TransformFunc {
	return func(item any) (any, error) { return f.reduceListed(item), nil }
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
	f.set(item, changes)
	if item.value == nil && f.entries[item.key()].version == item.ResourceVersion {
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

// Replace takes a list as the truth for every entry that was not written after it. The versions of the
// objects say nothing here: once etcd is restored from a backup, they are older than those in the Cache.
func (f feed[T]) Replace(objects []any, version string) error {
	items := make(map[types.NamespacedName]*reduced[T], len(objects))
	for _, object := range objects {
		item := f.reduceListed(object)
		items[item.key()] = item
	}
	f.update(func(changes *[]change[T]) {
		// After a restore that does not bump the revision, the list's own version goes back too.
		wentBack := f.seen != "" && newer(f.seen, version)
		f.seen = version
		writtenLater := func(key types.NamespacedName) bool {
			known, found := f.entries[key]
			return found && !wentBack && newer(known.version, version)
		}
		for key := range f.entries {
			if items[key] == nil && !writtenLater(key) {
				f.write(key, entry[T]{}, changes)
			}
		}
		for key, item := range items {
			var listed entry[T]
			if item.value != nil {
				listed = entry[T]{item.UID, item.ResourceVersion, item.value}
			}
			if listed != f.entries[key] && !writtenLater(key) {
				f.write(key, listed, changes)
			}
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

// Package cache keeps reduced copies of watched objects.
//
// It uses client-go's reflector to list and watch, but its store is written by hand, because an
// informer's cache falls short in two ways:
//
//   - It learns of the operator's own writes only when the watch brings them, so the next pass could
//     act again on what the last one has just changed. Here Put and Forget enter the API server's
//     answer at once, and resource versions keep an older watch event from undoing it.
//   - controller-runtime's cache holds API objects. Here Reduce turns each object into a small value
//     of any type, such as a fingerprint or a decoded record, once for each change.
package cache

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Options say what a Cache watches and keeps.
type Options[T any] struct {
	// Object and List are empty values of the watched type.
	Object client.Object
	List   client.ObjectList
	Filter []client.ListOption
	// Reduce gives what is kept of an object, or nil to treat it as absent. It may keep parts of it.
	// Two objects never get the same pointer.
	Reduce func(client.Object) *T
	// Groups names the groups that a value is found in, each of them once. It may be nil.
	Groups func(*T) []string
	// OnChange is called after each change, with nil for absent. It must not block. It may be nil.
	OnChange func(before, after *T)
}

// Cache is safe for concurrent use. Its values are shared, so nobody may change them.
type Cache[T any] struct {
	options Options[T]
	synced  chan struct{}

	mu      sync.RWMutex
	entries map[types.NamespacedName]entry[T]
	// groups are lists, because most have one value, for which a map would take twenty times the room.
	groups map[string][]*T
	// seen is the resource version that the watch has reached.
	seen string
}

type entry[T any] struct {
	uid     types.UID
	version string
	// value is nil for an object that was deleted here before the watch said so.
	value *T
}

// New gives an empty Cache. Run fills it.
func New[T any](options Options[T]) *Cache[T] {
	return &Cache[T]{
		options: options,
		synced:  make(chan struct{}),
		entries: map[types.NamespacedName]entry[T]{},
		groups:  map[string][]*T{},
	}
}

// Run lists and watches until the context ends.
func (c *Cache[T]) Run(ctx context.Context, api client.WithWatch) {
	request := func(raw metav1.ListOptions) (client.ObjectList, []client.ListOption) {
		list, _ := c.options.List.DeepCopyObject().(client.ObjectList)
		paging := &client.ListOptions{Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}
		return list, append([]client.ListOption{paging}, c.options.Filter...)
	}
	source := &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			list, options := request(raw)
			return list, api.List(ctx, list, options...)
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, options := request(raw)
			return api.Watch(ctx, list, options...)
		},
	}
	toolscache.NewReflectorWithOptions(source, c.options.Object, feed[T]{c},
		toolscache.ReflectorOptions{}).RunWithContext(ctx)
}

// Synced is closed once the first list is in.
func (c *Cache[T]) Synced() <-chan struct{} { return c.synced }

// HasPassed reports whether the watch has brought every change up to a resource version.
func (c *Cache[T]) HasPassed(version string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return !newer(version, c.seen)
}

// Get gives nil for an object that is absent.
func (c *Cache[T]) Get(namespace, name string) *T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[types.NamespacedName{Namespace: namespace, Name: name}].value
}

// Group gives the values of one group, in no order.
func (c *Cache[T]) Group(group string) []*T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Clone(c.groups[group])
}

// GroupSize counts a group without going through it.
func (c *Cache[T]) GroupSize(group string) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.groups[group])
}

// Len counts the values, and the few that were deleted here before the watch said so.
func (c *Cache[T]) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.entries)
}

// All gives every value, in no order.
func (c *Cache[T]) All() []*T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	values := make([]*T, 0, len(c.entries))
	for _, entry := range c.entries {
		if entry.value != nil {
			values = append(values, entry.value)
		}
	}
	return values
}

// Put takes the API server's answer to a write, and gives what Reduce makes of it. The object must
// match the filter, or no watch event would ever take it out again.
func (c *Cache[T]) Put(object client.Object) *T {
	item := c.reduce(object)
	c.update(func(changes *[]change[T]) {
		// Once the watch is past this write, it knows better, a deletion included.
		if newer(item.ResourceVersion, c.seen) {
			c.set(item, changes)
		}
	})
	return item.value
}

// Forget takes out an object that the operator has deleted. A deletion has no known resource version, so
// a list that still has the object brings it back, until the watch says otherwise.
func (c *Cache[T]) Forget(namespace, name string, uid types.UID) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	c.update(func(changes *[]change[T]) {
		if known, ok := c.entries[key]; ok && known.uid == uid {
			c.write(key, entry[T]{uid: uid, version: known.version}, changes)
		}
	})
}

type change[T any] struct{ before, after *T }

// update runs edit under the lock, and reports its changes outside it.
func (c *Cache[T]) update(edit func(*[]change[T])) {
	var changes []change[T]
	c.mu.Lock()
	edit(&changes)
	c.mu.Unlock()
	if c.options.OnChange != nil {
		for _, changed := range changes {
			c.options.OnChange(changed.before, changed.after)
		}
	}
}

func (c *Cache[T]) set(item *reduced[T], changes *[]change[T]) {
	if newer(item.ResourceVersion, c.entries[item.key()].version) {
		c.write(item.key(), entry[T]{item.UID, item.ResourceVersion, item.value}, changes)
	}
}

// write stores an entry. An empty one removes the key.
func (c *Cache[T]) write(key types.NamespacedName, next entry[T], changes *[]change[T]) {
	before := c.entries[key].value
	if next.version == "" {
		delete(c.entries, key)
	} else {
		c.entries[key] = next
	}
	if before == nil && next.value == nil {
		return
	}
	*changes = append(*changes, change[T]{before, next.value})
	for _, group := range c.groupsOf(before) {
		if i := slices.Index(c.groups[group], before); i >= 0 {
			c.groups[group] = slices.Delete(c.groups[group], i, i+1)
		}
		if len(c.groups[group]) == 0 {
			delete(c.groups, group)
		}
	}
	for _, group := range c.groupsOf(next.value) {
		c.groups[shared(group)] = append(c.groups[group], next.value)
	}
}

func (c *Cache[T]) groupsOf(value *T) []string {
	if value == nil || c.options.Groups == nil {
		return nil
	}
	return c.options.Groups(value)
}

// newer takes a version that cannot be compared, such as an empty one to compare with, as older.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}

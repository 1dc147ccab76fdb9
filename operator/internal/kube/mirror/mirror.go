// Package mirror keeps reduced copies of watched objects. Unlike an informer's cache it also takes
// the answers to the operator's own writes, so a pass never acts again on what it has just changed.
package mirror

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Options say what a Mirror watches and keeps.
type Options[T any] struct {
	// Object and List are empty values of the watched type.
	Object client.Object
	List   client.ObjectList
	Filter []client.ListOption
	// Reduce gives what is kept of an object, or nil to treat it as absent. It may keep parts of it.
	Reduce func(client.Object) *T
	// Groups names the groups that a value is found in. It may be nil.
	Groups func(*T) []string
	// OnChange is called after each change, with nil for absent. It must not block. It may be nil.
	OnChange func(before, after *T)
}

// Mirror is safe for concurrent use. Its values are shared, so nobody may change them.
type Mirror[T any] struct {
	options Options[T]
	synced  chan struct{}

	mu      sync.RWMutex
	entries map[types.NamespacedName]entry[T]
	groups  map[string]map[types.NamespacedName]*T
	// seen is the resource version that the watch has reached.
	seen string
}

type entry[T any] struct {
	uid     types.UID
	version string
	// value is nil for an object that was deleted here before the watch said so.
	value *T
}

// New gives an empty Mirror. Run fills it.
func New[T any](options Options[T]) *Mirror[T] {
	return &Mirror[T]{
		options: options,
		synced:  make(chan struct{}),
		entries: map[types.NamespacedName]entry[T]{},
		groups:  map[string]map[types.NamespacedName]*T{},
	}
}

// Run lists and watches until the context ends.
func (m *Mirror[T]) Run(ctx context.Context, c client.WithWatch) {
	request := func(raw metav1.ListOptions) (client.ObjectList, []client.ListOption) {
		list, _ := m.options.List.DeepCopyObject().(client.ObjectList)
		paging := &client.ListOptions{Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}
		return list, append([]client.ListOption{paging}, m.options.Filter...)
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			list, options := request(raw)
			return list, c.List(ctx, list, options...)
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, options := request(raw)
			return c.Watch(ctx, list, options...)
		},
	}
	cache.NewReflectorWithOptions(source, m.options.Object, feed[T]{m}, cache.ReflectorOptions{}).RunWithContext(ctx)
}

// Synced is closed once the first list is in.
func (m *Mirror[T]) Synced() <-chan struct{} { return m.synced }

// Get gives nil for an object that is absent.
func (m *Mirror[T]) Get(namespace, name string) *T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.entries[types.NamespacedName{Namespace: namespace, Name: name}].value
}

// Group gives the values of one group, in no order.
func (m *Mirror[T]) Group(group string) []*T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	values := make([]*T, 0, len(m.groups[group]))
	for _, value := range m.groups[group] {
		values = append(values, value)
	}
	return values
}

// GroupSize counts a group without going through it.
func (m *Mirror[T]) GroupSize(group string) int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.groups[group])
}

// Len counts the values, and the few that were deleted here before the watch said so.
func (m *Mirror[T]) Len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.entries)
}

// All gives every value, in no order.
func (m *Mirror[T]) All() []*T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	values := make([]*T, 0, len(m.entries))
	for _, entry := range m.entries {
		if entry.value != nil {
			values = append(values, entry.value)
		}
	}
	return values
}

// Put takes the API server's answer to a write, and gives what Reduce makes of it. The object must
// match the filter, or no watch event would ever take it out again.
func (m *Mirror[T]) Put(object client.Object) *T {
	item := m.reduce(object)
	m.update(func(changes *[]change[T]) {
		// Once the watch is past this write, it knows better, a deletion included.
		if newer(item.ResourceVersion, m.seen) {
			m.set(item, changes)
		}
	})
	return item.value
}

// Forget takes out an object that the operator has deleted.
func (m *Mirror[T]) Forget(namespace, name string, uid types.UID) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	m.update(func(changes *[]change[T]) {
		if known, ok := m.entries[key]; ok && known.uid == uid {
			m.write(key, entry[T]{uid: uid, version: known.version}, changes)
		}
	})
}

type change[T any] struct{ before, after *T }

// update runs edit under the lock, and reports its changes outside it.
func (m *Mirror[T]) update(edit func(*[]change[T])) {
	var changes []change[T]
	m.mu.Lock()
	edit(&changes)
	m.mu.Unlock()
	if m.options.OnChange != nil {
		for _, c := range changes {
			m.options.OnChange(c.before, c.after)
		}
	}
}

func (m *Mirror[T]) set(item *reduced[T], changes *[]change[T]) {
	if newer(item.ResourceVersion, m.entries[item.key()].version) {
		m.write(item.key(), entry[T]{item.UID, item.ResourceVersion, item.value}, changes)
	}
}

// write stores an entry. An empty one removes the key.
func (m *Mirror[T]) write(key types.NamespacedName, next entry[T], changes *[]change[T]) {
	before := m.entries[key].value
	if next.version == "" {
		delete(m.entries, key)
	} else {
		m.entries[key] = next
	}
	if before == nil && next.value == nil {
		return
	}
	*changes = append(*changes, change[T]{before, next.value})
	for _, group := range m.groupsOf(before) {
		if delete(m.groups[group], key); len(m.groups[group]) == 0 {
			delete(m.groups, group)
		}
	}
	for _, group := range m.groupsOf(next.value) {
		if m.groups[group] == nil {
			m.groups[group] = map[types.NamespacedName]*T{}
		}
		m.groups[group][key] = next.value
	}
}

func (m *Mirror[T]) groupsOf(value *T) []string {
	if value == nil || m.options.Groups == nil {
		return nil
	}
	return m.options.Groups(value)
}

// newer takes a version that cannot be compared, such as an empty one to compare with, as older.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}

// Package follow watches objects for the command line and the dashboard. Unlike an informer, it
// fails at once if the user may not list them, and reports when its copy may be out of date.
package follow

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// Group is a set of watches that signal their changes through one channel.
type Group struct {
	client client.WithWatch
	// renewal is how long the server keeps each watch open, and patience how long after the last
	// renewal a watch counts as broken.
	renewal, patience time.Duration

	mu       sync.Mutex
	changed  chan struct{}
	failures map[*reportingClient]error
}

// NewGroup gives a group with no watch.
func NewGroup(c client.WithWatch) *Group {
	return &Group{
		client:   c,
		renewal:  5 * time.Second,
		patience: 15 * time.Second,
		changed:  make(chan struct{}),
		failures: map[*reportingClient]error{},
	}
}

// Changed is closed at the next change of an object or of Err. Call it before reading, so that no
// change falls in between.
func (g *Group) Changed() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.changed
}

// Err says why a watch is broken, within 15 seconds of the break. It keeps trying,
// and holds what it last saw meanwhile.
func (g *Group) Err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, err := range g.failures {
		return err
	}
	return nil
}

func (g *Group) notify() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.changed)
	g.changed = make(chan struct{})
}

// record keeps the first cause of a break, which says more than the silence that follows it.
func (g *Group) record(from *reportingClient, err error) {
	g.mu.Lock()
	_, wasBroken := g.failures[from]
	if err == nil {
		delete(g.failures, from)
	} else if !wasBroken {
		g.failures[from] = err
	}
	g.mu.Unlock()
	if wasBroken != (err != nil) {
		g.notify()
	}
}

// Object is a pointer to a kind.
type Object[T any] interface {
	*T
	client.Object
}

// List is the objects of one or more watches. A nil List is empty.
type List[T any, P Object[T]] struct{ caches []*cache.Cache[T] }

// Start returns once the first lists are in, and watches until the context ends. It has one watch for each
// filter, or without any, one for all objects. No object may match two filters.
func Start[T any, P Object[T]](
	ctx context.Context, g *Group, list client.ObjectList, filters ...client.ListOption,
) (*List[T, P], error) {
	if len(filters) == 0 {
		filters = []client.ListOption{&client.ListOptions{}}
	}
	// Every filter is tried first, so that a refusal leaves no watch behind.
	for _, filter := range filters {
		probe, _ := list.DeepCopyObject().(client.ObjectList)
		probing, cancel := context.WithTimeout(ctx, g.patience)
		err := g.client.List(probing, probe, filter, client.Limit(1))
		cancel()
		if err != nil {
			return nil, err
		}
	}
	l := &List[T, P]{}
	for _, filter := range filters {
		m := cache.New(cache.Options[T]{
			Object: P(new(T)), List: list, Filter: []client.ListOption{filter}, Reduce: cache.Whole[T],
			OnChange: func(_, _ *T) { g.notify() },
		})
		// Err tells of failures, in place of the reflector's log.
		go m.Run(logr.NewContext(ctx, logr.Discard()), &reportingClient{WithWatch: g.client, group: g})
		l.caches = append(l.caches, m)
	}
	for _, m := range l.caches {
		select {
		case <-m.Synced():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return l, nil
}

// Get gives nil for an object that is absent.
func (l *List[T, P]) Get(namespace, name string) *T {
	if l == nil {
		return nil
	}
	for _, m := range l.caches {
		if object := m.Get(namespace, name); object != nil {
			return object
		}
	}
	return nil
}

// All gives the objects by namespace and name. They are shared, so nobody may change them.
func (l *List[T, P]) All() []*T {
	if l == nil {
		return nil
	}
	var all []*T
	for _, m := range l.caches {
		all = append(all, m.All()...)
	}
	slices.SortFunc(all, func(a, b *T) int {
		return cmp.Or(cmp.Compare(P(a).GetNamespace(), P(b).GetNamespace()),
			cmp.Compare(P(a).GetName(), P(b).GetName()))
	})
	return all
}

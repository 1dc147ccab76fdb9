// Package managed watches the objects that controllers reconcile. There is one cluster-wide watch
// for each kind, which runs only while a Context needs it and keeps a few numbers for each object.
package managed

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/kube/kinds"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

const (
	// rediscovery is how often the globs of manages are matched again. A watch also outlasts its
	// last user by that long, so that the next Context of a wave finds it running.
	rediscovery = 15 * time.Second
	// A first list may fail for errorPatience, or take loadPatience, before that is a problem.
	errorPatience, loadPatience = 20 * time.Second, 2 * time.Minute
)

// Watches is safe for concurrent use.
type Watches struct {
	Client    client.WithWatch
	Discovery discovery.DiscoveryInterface
	// Clock dates the changes of objects.
	Clock clock.PassiveClock
	// Wake asks for a pass over a Context. It must not block.
	Wake func(inventory.Owner)

	mu sync.Mutex
	// users has what each Context reads, by namespace and class.
	users   map[string]map[string]*kindSet
	sets    map[string]*kindSet
	watches map[checks.Kind]*kindWatch
}

// kindSet is the watches that one list of managed kinds stands for.
type kindSet struct {
	began, lastUse time.Time
	users          int
	discovered     bool
	problem        string
	watches        []*kindWatch
}

// Read gives a namespace's objects of the kinds, and wakes the Context at each change of them until
// Release is called. It makes no request itself. The watches end with lifetime at the latest.
func (w *Watches) Read(lifetime context.Context, owner inventory.Owner, manages []v1alpha1.ManagedKind) *checks.Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sets == nil {
		w.users, w.sets, w.watches = map[string]map[string]*kindSet{}, map[string]*kindSet{}, map[checks.Kind]*kindWatch{}
	}
	id := inventory.Hash(manages)
	set := w.sets[id]
	if set == nil {
		set = &kindSet{began: time.Now()}
		w.sets[id] = set
		go w.maintain(lifetime, id, set, manages)
	}
	if w.release(owner); w.users[owner.Namespace] == nil {
		w.users[owner.Namespace] = map[string]*kindSet{}
	}
	w.users[owner.Namespace][owner.Class] = set
	set.users++
	return set.snapshot(owner.Namespace)
}

func (s *kindSet) snapshot(namespace string) *checks.Snapshot {
	snapshot, loaded := &checks.Snapshot{Problem: s.problem}, s.discovered
	for _, watch := range s.watches {
		snapshot.Objects = append(snapshot.Objects, watch.cache.Group(namespace)...)
		snapshot.Problem, loaded = cmp.Or(snapshot.Problem, watch.problem()), loaded && watch.isSynced()
	}
	switch age := time.Since(s.began); {
	case snapshot.Problem != "" && age < errorPatience, snapshot.Problem == "" && !loaded && age < loadPatience:
		return &checks.Snapshot{Loading: true}
	case !loaded:
		snapshot.Problem = cmp.Or(snapshot.Problem, "the API server has not finished listing them")
	}
	return snapshot
}

// Release says that a Context no longer reads its managed objects.
func (w *Watches) Release(owner inventory.Owner) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release(owner)
}

func (w *Watches) release(owner inventory.Owner) {
	if set := w.users[owner.Namespace][owner.Class]; set != nil {
		set.users, set.lastUse = set.users-1, time.Now()
		if delete(w.users[owner.Namespace], owner.Class); len(w.users[owner.Namespace]) == 0 {
			delete(w.users, owner.Namespace)
		}
	}
}

// maintain keeps a set's watches in line with the kinds that the cluster serves, until nobody uses it.
func (w *Watches) maintain(lifetime context.Context, id string, set *kindSet, manages []v1alpha1.ManagedKind) {
	for {
		served, unreadable, err := kinds.Managed(w.Discovery, manages)
		w.mu.Lock()
		was := *set
		if set.problem = ""; err != nil {
			set.problem = err.Error()
		} else {
			set.discovered, set.watches = true, nil
			for _, gvk := range served {
				set.watches = append(set.watches, w.watchOf(lifetime, checks.KindOf(manages, gvk)))
			}
			if len(unreadable) > 0 {
				set.problem = "the API server does not answer for " + strings.Join(unreadable, ", ")
			}
		}
		w.stopUnused()
		changed := was.discovered != set.discovered || was.problem != set.problem || !slices.Equal(was.watches, set.watches)
		w.mu.Unlock()
		if changed {
			w.wakeUsers("")
		}
		select {
		case <-lifetime.Done():
			return
		case <-time.After(rediscovery):
		}
		if w.dropIfUnused(id, set) {
			return
		}
	}
}

func (w *Watches) dropIfUnused(id string, set *kindSet) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if set.users > 0 || time.Since(set.lastUse) < rediscovery {
		return false
	}
	delete(w.sets, id)
	w.stopUnused()
	return true
}

func (w *Watches) watchOf(lifetime context.Context, kind checks.Kind) *kindWatch {
	if w.watches[kind] == nil {
		w.watches[kind] = startWatch(lifetime, w.Client, w.Clock, kind, w.wakeUsers)
	}
	return w.watches[kind]
}

func (w *Watches) stopUnused() {
	used := map[*kindWatch]bool{}
	for _, set := range w.sets {
		for _, watch := range set.watches {
			used[watch] = true
		}
	}
	for kind, watch := range w.watches {
		if !used[watch] {
			watch.stop()
			delete(w.watches, kind)
		}
	}
}

// wakeUsers wakes those in one namespace, or in all if it is empty.
func (w *Watches) wakeUsers(namespace string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	users := w.users
	if namespace != "" {
		users = map[string]map[string]*kindSet{namespace: w.users[namespace]}
	}
	for namespace, classes := range users {
		for class := range classes {
			w.Wake(inventory.Owner{Namespace: namespace, Class: class})
		}
	}
}

// Package managed watches the objects that controllers reconcile. There is one cluster-wide watch
// for each kind, which runs only while a Context needs it and keeps a few numbers for each object.
// While it runs, it also serves those who follow some objects of the kind in one namespace.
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
	// discoveryLag is how long the API server may take to list a new CRD. A burst of them shares the wait.
	discoveryLag = 500 * time.Millisecond
	// Requests may fail for errorPatience, and a first list may stand still for loadPatience, before
	// that is a problem. A problem wakes every sleeping controller, so a passing fault must not be one.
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
	// lastOutage is when discovery last got no answer. What failed until then says nothing about a kind.
	lastOutage time.Time
}

// kindSet is the watches that one list of managed kinds stands for.
type kindSet struct {
	lastUse    time.Time
	users      int
	discovered bool
	// failure is discovery's, and unserved is about the kinds that it does not find.
	failure, unserved failure
	watches           []*kindWatch
	state             readState
	// rediscover asks for discovery ahead of its time.
	rediscover chan struct{}
}

// readState says whether objects can be read. It is never both loading and a problem.
type readState struct {
	loading           bool
	problem, unserved string
}

// Read gives a namespace's objects of the kinds, and wakes the Context at each change of them until
// Release is called. It makes no request itself. The watches end with lifetime at the latest.
func (w *Watches) Read(
	lifetime context.Context, owner inventory.Owner, manages []v1alpha1.ManagedKind,
) *checks.Snapshot {
	state, watches := w.subscribe(lifetime, owner, manages)
	snapshot := &checks.Snapshot{Loading: state.loading, Problem: state.problem, Unserved: state.unserved}
	if !state.loading {
		for _, watch := range watches {
			watch.addTo(snapshot, owner.Namespace)
		}
	}
	return snapshot
}

func (w *Watches) subscribe(
	lifetime context.Context, owner inventory.Owner, manages []v1alpha1.ManagedKind,
) (readState, []*kindWatch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sets == nil {
		w.users, w.sets, w.watches = map[string]map[string]*kindSet{}, map[string]*kindSet{},
			map[checks.Kind]*kindWatch{}
	}
	id := inventory.Hash(manages)
	set := w.sets[id]
	if set == nil {
		set = &kindSet{state: readState{loading: true}, rediscover: make(chan struct{}, 1)}
		w.sets[id] = set
		go w.maintain(lifetime, id, set, manages)
	}
	w.release(owner)
	if w.users[owner.Namespace] == nil {
		w.users[owner.Namespace] = map[string]*kindSet{}
	}
	w.users[owner.Namespace][owner.Class] = set
	set.users++
	return set.state, set.watches
}

// Rediscover matches the globs again soon. It is for a CRD that has come or changed.
func (w *Watches) Rediscover() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, set := range w.sets {
		select {
		case set.rediscover <- struct{}{}:
		default:
		}
	}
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
		delete(w.users[owner.Namespace], owner.Class)
		if len(w.users[owner.Namespace]) == 0 {
			delete(w.users, owner.Namespace)
		}
	}
}

// maintain keeps a set's watches in line with the kinds that the cluster serves, until nobody uses it.
func (w *Watches) maintain(lifetime context.Context, id string, set *kindSet, manages []v1alpha1.ManagedKind) {
	for {
		w.discover(lifetime, set, manages)
		select {
		case <-lifetime.Done():
			return
		case <-time.After(rediscovery):
		case <-set.rediscover:
			time.Sleep(discoveryLag)
		}
		if w.dropIfUnused(id, set) {
			return
		}
	}
}

func (w *Watches) discover(lifetime context.Context, set *kindSet, manages []v1alpha1.ManagedKind) {
	served, unreadable, err := kinds.Managed(w.Discovery, manages)
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.updateStates()
	if err != nil {
		w.lastOutage = time.Now()
		if !set.discovered {
			set.failure = set.failure.continued(err.Error())
		}
		return
	}
	var problem string
	if len(unreadable) > 0 {
		problem = "the API server does not answer for " + strings.Join(unreadable, ", ")
	}
	// The objects of a group that does not answer for a moment have not been deleted.
	set.failure = set.failure.continued(problem)
	if problem != "" && set.failure.lasting(time.Time{}) == "" {
		return
	}
	set.unserved = set.unserved.continued(strings.Join(kinds.Unserved(manages, served), ", "))
	before := set.watches
	set.discovered, set.watches = true, nil
	for _, gvk := range served {
		set.watches = append(set.watches, w.watchOf(lifetime, checks.KindOf(manages, gvk)))
	}
	if !slices.Equal(before, set.watches) {
		w.stopUnused()
		w.wakeUsersOf(set)
	}
}

// updateStates wakes the users of each set whose objects have become readable or unreadable.
func (w *Watches) updateStates() {
	for _, set := range w.sets {
		state := readState{loading: !set.discovered, problem: set.failure.lasting(time.Time{})}
		for _, watch := range set.watches {
			own := watch.state(w.lastOutage)
			state = readState{loading: state.loading || own.loading, problem: cmp.Or(state.problem, own.problem)}
		}
		state.unserved = set.unserved.lasting(time.Time{})
		state.loading = state.loading && state.problem == ""
		if state != set.state {
			set.state = state
			w.wakeUsersOf(set)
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
		ctx, stop := context.WithCancel(lifetime)
		w.watches[kind] = &kindWatch{
			kind:          kind,
			api:           w.Client,
			clock:         w.Clock,
			progressed:    time.Now(),
			stop:          stop,
			deleted:       map[string]time.Time{},
			objectChanged: w.wakeUsersIn,
			stateChanged: func() {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.updateStates()
			},
		}
		go w.watches[kind].run(ctx)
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

func (w *Watches) wakeUsersIn(namespace string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for class := range w.users[namespace] {
		w.Wake(inventory.Owner{Namespace: namespace, Class: class})
	}
}

func (w *Watches) wakeUsersOf(set *kindSet) {
	for namespace, classes := range w.users {
		for class, used := range classes {
			if used == set {
				w.Wake(inventory.Owner{Namespace: namespace, Class: class})
			}
		}
	}
}

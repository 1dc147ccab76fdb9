package apply

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// syncPatience bounds the wait for a kind's first list, counted from the start of its watch, so
// that an API that is down delays one pass and not every one.
const syncPatience = 5 * time.Second

// Index watches the objects that carry one label, of every kind that has been asked for.
type Index struct {
	client   client.WithWatch
	apis     discovery.DiscoveryInterface
	label    string
	onChange func(*inventory.Live)

	mu       sync.RWMutex
	lifetime context.Context
	kinds    map[schema.GroupKind]*watchedKind
}

type watchedKind struct {
	*cache.Cache[inventory.Live]
	patientUntil time.Time
}

// NewIndex gives an Index that calls onChange with each object that changes, and with its earlier
// state too if that had another owner.
func NewIndex(
	c client.WithWatch, apis discovery.DiscoveryInterface, label string, onChange func(*inventory.Live),
) *Index {
	return &Index{client: c, apis: apis, label: label, onChange: onChange, kinds: map[schema.GroupKind]*watchedKind{}}
}

// Start watches the kinds that have replicas, and gives the channels that close when they are
// listed. Every watch ends with the context.
func (x *Index) Start(ctx context.Context) (synced []<-chan struct{}) {
	x.mu.Lock()
	x.lifetime = ctx
	x.mu.Unlock()
	for _, kind := range []schema.GroupKind{inventory.Deployment, inventory.StatefulSet, inventory.ReplicaSet} {
		synced = append(synced, x.start(appsv1.SchemeGroupVersion.WithKind(kind.Kind)).Synced())
	}
	return synced
}

func (x *Index) start(kind schema.GroupVersionKind) *watchedKind {
	x.mu.Lock()
	defer x.mu.Unlock()
	if watched := x.kinds[kind.GroupKind()]; watched != nil {
		return watched
	}
	object, list := emptyOf(kind)
	watched := &watchedKind{patientUntil: time.Now().Add(syncPatience), Cache: cache.New(cache.Options[inventory.Live]{
		Object: object, List: list, Filter: []client.ListOption{client.HasLabels{x.label}},
		Reduce: func(object client.Object) *inventory.Live { return cache.Compact(reduce(kind, object)) },
		Groups: func(live *inventory.Live) []string { return []string{Group(live.Owner)} },
		OnChange: func(before, after *inventory.Live) {
			if before != nil && (after == nil || after.Owner != before.Owner) {
				x.onChange(before)
			}
			if after != nil {
				x.onChange(after)
			}
		},
	})}
	x.kinds[kind.GroupKind()] = watched
	go watched.Run(x.lifetime, &servedClient{WithWatch: x.client, index: x, kind: kind})
	return watched
}

// Group names the group of a cache that holds an owner's objects.
func Group(owner inventory.Owner) string { return owner.Class + "/" + owner.Namespace }

func (x *Index) kind(kind schema.GroupKind) *watchedKind {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.kinds[kind]
}

// Watch makes sure that a kind is watched, and reports whether its objects are known.
func (x *Index) Watch(ctx context.Context, kind schema.GroupVersionKind) bool {
	watched := x.kind(kind.GroupKind())
	if watched == nil {
		if _, err := x.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			kind.Version, err = x.servedVersion(kind.GroupKind())
			if err != nil || kind.Version == "" {
				return false
			}
		}
		watched = x.start(kind)
	}
	select {
	case <-watched.Synced():
		return true
	default:
	}
	ctx, cancel := context.WithDeadline(ctx, watched.patientUntil)
	defer cancel()
	select {
	case <-watched.Synced():
		return true
	case <-ctx.Done():
		return false
	}
}

// Get gives nil for an object that is not known.
func (x *Index) Get(key inventory.Key) *inventory.Live {
	if watched := x.kind(key.GroupKind); watched != nil {
		return watched.Get(key.Namespace, key.Name)
	}
	return nil
}

// Of gives the objects whose labels name an owner.
func (x *Index) Of(owner inventory.Owner) map[inventory.Key]*inventory.Live {
	x.mu.RLock()
	defer x.mu.RUnlock()
	objects := map[inventory.Key]*inventory.Live{}
	for kind, watched := range x.kinds {
		for _, live := range watched.Group(Group(owner)) {
			objects[inventory.Key{GroupKind: kind, Namespace: live.Namespace, Name: live.Name}] = live
		}
	}
	return objects
}

// Workloads goes through those of every owner.
func (x *Index) Workloads() (workloads []*inventory.Live) {
	for _, kind := range []schema.GroupKind{inventory.Deployment, inventory.StatefulSet} {
		if watched := x.kind(kind); watched != nil {
			workloads = append(workloads, watched.All()...)
		}
	}
	return workloads
}

// put takes the answer to a write.
func (x *Index) put(kind schema.GroupVersionKind, object client.Object) *inventory.Live {
	if _, labelled := object.GetLabels()[x.label]; labelled {
		if watched := x.kind(kind.GroupKind()); watched != nil {
			return watched.Put(object)
		}
	}
	return reduce(kind, object)
}

func (x *Index) forget(live *inventory.Live) {
	if watched := x.kind(live.Key().GroupKind); watched != nil {
		watched.Forget(live.Namespace, live.Name, live.UID)
	}
}

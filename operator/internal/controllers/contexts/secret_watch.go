package contexts

import (
	"cmp"
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// secretWatches has one watch for each name in tenantSecrets, for as long as a Context needs it. A
// watch asks only for the metadata of Secrets of that name, and keeps only their resource versions.
type secretWatches struct {
	mu     sync.Mutex
	byName map[string]*secretWatch
}

type secretWatch struct {
	versions *cache.Cache[secretVersion]
	cancel   context.CancelFunc
	owners   map[inventory.Owner]bool
}

type secretVersion struct{ namespace, version string }

// version gives the resource version of a tenant's Secret, which is empty for a missing one, and
// whether the watch knows that yet. From then on, a change of the Secret wakes the owner.
func (s *secretWatches) version(r *Reconciler, owner inventory.Owner, name string) (_ string, watched bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	watch := s.byName[name]
	if watch == nil {
		watch = s.start(r, name)
	}
	watch.owners[owner] = true
	select {
	case <-watch.versions.Synced():
		return cmp.Or(watch.versions.Get(owner.Namespace, name), &secretVersion{}).version, true
	default:
		return "", false
	}
}

func (s *secretWatches) start(r *Reconciler, name string) *secretWatch {
	ctx, cancel := context.WithCancel(r.Leader.Lifetime)
	watch := &secretWatch{cancel: cancel, owners: map[inventory.Owner]bool{}}
	// An empty namespace stands for all.
	wake := func(namespace string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for owner := range watch.owners {
			if namespace == "" || owner.Namespace == namespace {
				r.Wake.WakeContext(owner)
			}
		}
	}
	object, list := cache.Metadata(corev1.SchemeGroupVersion.WithKind("Secret"))
	watch.versions = cache.New(cache.Options[secretVersion]{
		Object: object, List: list, Filter: []client.ListOption{client.MatchingFields{"metadata.name": name}},
		Reduce: func(secret client.Object) *secretVersion {
			return &secretVersion{secret.GetNamespace(), secret.GetResourceVersion()}
		},
		OnChange: func(before, after *secretVersion) { wake(cmp.Or(after, before).namespace) },
	})
	go watch.versions.Run(ctx, r.Client)
	go func() {
		select {
		case <-watch.versions.Synced():
			wake("") // a Secret may have been deleted before the first list
		case <-ctx.Done():
		}
	}()
	if s.byName == nil {
		s.byName = map[string]*secretWatch{}
	}
	s.byName[name] = watch
	return watch
}

// keepOnly ends an owner's interest in every Secret that its last pass did not ask about.
func (s *secretWatches) keepOnly(owner inventory.Owner, asked map[string]action.SecretState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, watch := range s.byName {
		if _, needed := asked[name]; !needed {
			delete(watch.owners, owner)
		}
		if len(watch.owners) == 0 {
			watch.cancel()
			delete(s.byName, name)
		}
	}
}

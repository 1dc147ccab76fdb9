package main

import (
	"context"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// The states that a clusterWatch counts. A Context's is its phase and current version, as in "Running 1.0.0".
const (
	workloadExists = "workload"
	workloadAtZero = "zero"
	// workloadOn is followed by the version that a workload is labelled with.
	workloadOn = "on "
)

// clusterWatch counts states from watches, so that waiting puts no load on the cluster. Probes are not counted.
type clusterWatch struct {
	mu     sync.Mutex
	states map[types.UID]string
	counts map[string]int
	// versions has the version label of each workload.
	versions map[types.UID]string
	// stoppedAt is when each tenant's workload was last seen going to zero, startedAt when it left zero,
	// and contexts its Context's state.
	stoppedAt, startedAt map[string]time.Time
	contexts             map[string]string
	// changedAt is when any Context was last seen to change.
	changedAt time.Time
}

func watchCluster(ctx context.Context, config *rest.Config, scheme *runtime.Scheme) (*clusterWatch, error) {
	s := &clusterWatch{states: map[types.UID]string{}, counts: map[string]int{}, versions: map[types.UID]string{},
		stoppedAt: map[string]time.Time{}, startedAt: map[string]time.Time{}, contexts: map[string]string{}}
	informers, err := cache.New(config, cache.Options{
		Scheme:           scheme,
		DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}, &v1alpha1.Context{}} {
		informer, err := informers.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
				AddFunc:    s.see,
				UpdateFunc: func(_, object any) { s.see(object) },
			})
		}
		if err != nil {
			return nil, err
		}
	}
	go informers.Start(ctx) //nolint:errcheck // it fails only when started twice
	if !informers.WaitForCacheSync(ctx) {
		return nil, ctx.Err()
	}
	return s, nil
}

func (s *clusterWatch) see(item any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	object, _ := item.(client.Object)
	tenant := object.GetLabels()[v1alpha1.NamespaceLabel]
	var state string
	var replicas *int32
	switch typed := object.(type) {
	case *v1alpha1.Context:
		tenant, state = typed.Namespace, string(typed.Status.Phase)+" "+typed.Status.CurrentVersion
		s.contexts[tenant], s.changedAt = state, time.Now()
	case *appsv1.Deployment:
		replicas = typed.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = typed.Spec.Replicas
	}
	before, known := s.states[object.GetUID()]
	if replicas != nil && *replicas == 0 {
		state = workloadAtZero
		if before != state {
			s.stoppedAt[tenant] = time.Now()
		}
	} else if replicas != nil && (!known || before == workloadAtZero) {
		s.startedAt[tenant] = time.Now()
	}
	s.states[object.GetUID()] = state
	if strings.HasPrefix(tenant, probePrefix) {
		return
	}
	if replicas != nil && !known {
		s.counts[workloadExists]++
	}
	if replicas != nil {
		s.counts[workloadOn+s.versions[object.GetUID()]]--
		s.versions[object.GetUID()] = object.GetLabels()[v1alpha1.VersionLabel]
		s.counts[workloadOn+s.versions[object.GetUID()]]++
	}
	s.counts[before]--
	s.counts[state]++
}

func (s *clusterWatch) count(state string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[state]
}

func (s *clusterWatch) stateOf(namespace string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contexts[namespace]
}

func (s *clusterWatch) lastStop(namespace string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stoppedAt[namespace]
}

func (s *clusterWatch) lastStart(namespace string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.startedAt[namespace]
}

// startedSince counts the tenants whose workload has been scaled up since a moment.
func (s *clusterWatch) startedSince(moment time.Time) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, started := range s.startedAt {
		if started.After(moment) {
			count++
		}
	}
	return count
}

// inPhase counts the Contexts of a phase, whatever their version.
func (s *clusterWatch) inPhase(phase v1alpha1.Phase) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for state, contexts := range s.counts {
		if strings.HasPrefix(state, string(phase)+" ") {
			count += contexts
		}
	}
	return count
}

func (s *clusterWatch) lastChange() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changedAt
}

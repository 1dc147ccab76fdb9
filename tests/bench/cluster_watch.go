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

// The states that a sight counts. A Context's is its phase and current version, as in "Running 1.0.0".
const (
	workloadExists = "workload"
	workloadAtZero = "zero"
)

// sight counts states from watches, so that waiting puts no load on the cluster. Probes are not counted.
type sight struct {
	mu     sync.Mutex
	states map[types.UID]string
	counts map[string]int
	// stoppedAt is when each tenant's workload was last seen going to zero, and contexts its Context's state.
	stoppedAt map[string]time.Time
	contexts  map[string]string
}

func watchCluster(ctx context.Context, config *rest.Config, scheme *runtime.Scheme) (*sight, error) {
	s := &sight{states: map[types.UID]string{}, counts: map[string]int{}, stoppedAt: map[string]time.Time{}, contexts: map[string]string{}}
	informers, err := cache.New(config, cache.Options{Scheme: scheme, DefaultTransform: cache.TransformStripManagedFields()})
	if err != nil {
		return nil, err
	}
	for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}, &v1alpha1.Context{}} {
		informer, err := informers.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: s.see, UpdateFunc: func(_, object any) { s.see(object) }})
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

func (s *sight) see(item any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	object, _ := item.(client.Object)
	tenant := object.GetLabels()[v1alpha1.NamespaceLabel]
	var state string
	var replicas *int32
	switch typed := object.(type) {
	case *v1alpha1.Context:
		tenant, state = typed.Namespace, string(typed.Status.Phase)+" "+typed.Status.CurrentVersion
		s.contexts[tenant] = state
	case *appsv1.Deployment:
		replicas = typed.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = typed.Spec.Replicas
	}
	before, known := s.states[object.GetUID()]
	if replicas != nil && *replicas == 0 {
		if state = workloadAtZero; before != state {
			s.stoppedAt[tenant] = time.Now()
		}
	}
	s.states[object.GetUID()] = state
	if strings.HasPrefix(tenant, probePrefix) {
		return
	}
	if replicas != nil && !known {
		s.counts[workloadExists]++
	}
	s.counts[before]--
	s.counts[state]++
}

func (s *sight) count(state string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[state]
}

func (s *sight) stateOf(namespace string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contexts[namespace]
}

func (s *sight) lastStop(namespace string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stoppedAt[namespace]
}

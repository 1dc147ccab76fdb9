package main

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/internal/scenario"
)

// The states that a sight counts. A Context's is its phase and current version, as in "Running 1.0.0".
const (
	workloadExists = "workload"
	workloadAtZero = "zero"
)

// sight counts states from watches, so that waiting puts no load on the cluster.
type sight struct {
	mu     sync.Mutex
	states map[types.UID]string
	counts map[string]int
	// stoppedAt is when each tenant's workload was last seen going to zero, and contexts its Context's state.
	stoppedAt map[string]time.Time
	contexts  map[string]string
}

func watchCluster(ctx context.Context, c client.WithWatch) (*sight, error) {
	s := &sight{states: map[types.UID]string{}, counts: map[string]int{}, stoppedAt: map[string]time.Time{}, contexts: map[string]string{}}
	return s, scenario.Follow(ctx, c, s.see, &appsv1.DeploymentList{}, &appsv1.StatefulSetList{}, &v1alpha1.ContextList{})
}

func (s *sight) see(object client.Object, _ bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var state string
	var replicas *int32
	switch typed := object.(type) {
	case *v1alpha1.Context:
		state = string(typed.Status.Phase) + " " + typed.Status.CurrentVersion
		s.contexts[typed.Namespace] = state
	case *appsv1.Deployment:
		replicas = typed.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = typed.Spec.Replicas
	}
	before, known := s.states[object.GetUID()]
	if replicas != nil && !known {
		s.counts[workloadExists]++
	}
	if replicas != nil && *replicas == 0 {
		if state = workloadAtZero; before != state {
			s.stoppedAt[object.GetLabels()[v1alpha1.NamespaceLabel]] = time.Now()
		}
	}
	s.states[object.GetUID()] = state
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

package scenario

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Observer checks from watches of its own that paused means stopped, and that one version runs at
// a time. It orders the events of different kinds by resource version, which on one etcd is the
// order in which they happened.
type Observer struct {
	mu      sync.Mutex
	history map[string][]sighting
	// ordered is true where all kinds come through one watch, so that none can be behind.
	ordered bool
	// blind is set when a watch has fallen too far behind to go on.
	blind atomic.Bool
}

// NewOrderedObserver gives an Observer without watches, for a caller that passes every event to See in order.
func NewOrderedObserver() *Observer {
	return &Observer{history: map[string][]sighting{}, ordered: true}
}

// sighting is one event, reduced to what the promises speak of.
type sighting struct {
	at        uint64
	kind      string
	uid       types.UID
	name      string
	namespace string
	// on is true for a pod that exists, a workload with replicas, and a Context that says Paused=True.
	on bool
	// detail is a pod's version.
	detail string
	// selector ties a pod to its workload.
	selector map[string]string
}

// Observe watches from now until the context ends.
func Observe(ctx context.Context, c client.WithWatch) (*Observer, error) {
	o := &Observer{history: map[string][]sighting{}}
	return o, o.follow(ctx, c, &corev1.PodList{}, &appsv1.DeploymentList{}, &appsv1.StatefulSetList{},
		&v1alpha1.ContextList{})
}

// See takes one event of a pod, a workload or a Context.
func (o *Observer) See(object client.Object, exists bool) {
	labels := object.GetLabels()
	class := labels[v1alpha1.ContextLabel]
	s := sighting{uid: object.GetUID(), name: object.GetName(), namespace: labels[v1alpha1.NamespaceLabel]}
	s.at, _ = strconv.ParseUint(object.GetResourceVersion(), 10, 64) // etcd's revision
	switch typed := object.(type) {
	case *corev1.Pod:
		if metav1.GetControllerOf(typed) == nil && exists && typed.DeletionTimestamp == nil {
			return // a look-alike
		}
		s.kind, s.on, s.detail, s.selector = "pod", exists && !ended(typed), labels[v1alpha1.VersionLabel], labels
	case *appsv1.Deployment:
		s.kind, s.on, s.selector = "workload", exists && *typed.Spec.Replicas > 0, typed.Spec.Selector.MatchLabels
	case *appsv1.StatefulSet:
		s.kind, s.on, s.selector = "workload", exists && *typed.Spec.Replicas > 0, typed.Spec.Selector.MatchLabels
	case *v1alpha1.Context:
		class, s.namespace = typed.Name, typed.Namespace
		s.kind = "context"
		s.on = exists && meta.IsStatusConditionTrue(typed.Status.Conditions, v1alpha1.ConditionPaused)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.history[class] = append(o.history[class], s)
}

// replay gives a class's sightings in order, as far as every watch has come. A pod's end that is
// still on its way must not look like a pod that stayed.
func (o *Observer) replay(class string) []sighting {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ordered {
		return slices.Clone(o.history[class])
	}
	var podsSeenTo uint64
	for _, history := range o.history {
		for _, s := range slices.Backward(history) {
			if s.kind == "pod" {
				podsSeenTo = max(podsSeenTo, s.at)
				break
			}
		}
	}
	history := slices.Clone(o.history[class])
	slices.SortStableFunc(history, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	return slices.DeleteFunc(history, func(s sighting) bool { return s.at > podsSeenTo })
}

// Violations describes each time that one of the two promises was broken for a class.
func (o *Observer) Violations(class string) (violations []string) {
	type tenant struct {
		paused  bool
		pods    map[types.UID]sighting
		running map[types.UID]bool
	}
	if o.blind.Load() {
		return []string{"the observer lost a watch, so it cannot vouch for any promise"}
	}
	tenants := map[string]*tenant{}
	for _, s := range o.replay(class) {
		if tenants[s.namespace] == nil {
			tenants[s.namespace] = &tenant{pods: map[types.UID]sighting{}, running: map[types.UID]bool{}}
		}
		t := tenants[s.namespace]
		report := func(format string, args ...any) {
			violations = append(violations, fmt.Sprintf("%s at %d: ", s.namespace, s.at)+fmt.Sprintf(format, args...))
		}
		_, knownPod := t.pods[s.uid]
		for _, pod := range t.pods {
			switch {
			case !s.on:
			case s.kind == "context" && !t.paused:
				report("Paused=True while pod %s exists", pod.name)
			case s.kind == "pod" && !knownPod && pod.detail != s.detail:
				report("pod %s of %s started beside %s of %s", s.name, s.detail, pod.name, pod.detail)
			case s.kind == "workload" && !t.running[s.uid] && selects(s.selector, pod.selector):
				report("%s was started while its pod %s exists", s.name, pod.name)
			}
		}
		switch {
		case s.kind == "context":
			t.paused = s.on
		case s.kind == "workload":
			t.running[s.uid] = s.on
		case !s.on:
			delete(t.pods, s.uid)
		default:
			t.pods[s.uid] = s
			if t.paused && !knownPod {
				report("pod %s started while Paused=True", s.name)
			}
		}
	}
	return violations
}

// Versions gives the versions of the pods that a namespace has had, in order and without repeats in a row.
func (o *Observer) Versions(class, namespace string) (versions []string) {
	for _, s := range o.replay(class) {
		if s.kind == "pod" && s.on && s.namespace == namespace {
			versions = append(versions, s.detail)
		}
	}
	return slices.Compact(versions)
}

func selects(selector, labels map[string]string) bool {
	for key, value := range selector {
		if labels[key] != value {
			return false
		}
	}
	return true
}

// Package markers sets and restores the suspend markers of the objects that object windows select.
package markers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/operator/internal/state/managed"
)

// markerSlice is how long a pass works on one kind before other namespaces get their turn.
const markerSlice = 250 * time.Millisecond

// passTimeout gives a worker back from a namespace whose requests hang.
const passTimeout = 2 * time.Minute

// Reconciler has a namespace's name as its key, since several classes may manage one kind.
type Reconciler struct {
	Client    client.WithWatch
	Discovery discovery.DiscoveryInterface
	Clock     clock.PassiveClock
	Queue     *queue.Queue
	Leader    *state.Leader
	Managed   *managed.Watches

	Contexts       state.Contexts
	Classes        *cache.Cache[v1alpha1.ControllerClass]
	Namespaces     state.Namespaces
	Windows        state.Windows
	ContextRecords state.ContextRecords
	MarkerRecords  state.MarkerRecords

	memories queue.PerKey[map[schema.GroupKind]*markedKind]
	// served remembers the version of each kind, so that a window on many namespaces costs one discovery.
	served sync.Map
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	namespace, now := key.Name, r.Clock.Now()
	stored := r.MarkerRecords.InNamespace(namespace)
	before := *cmp.Or(stored.Value, &record.Markers{})
	goals := marker.Goals(r.requests(namespace, now), before.Marks, now)
	kinds := r.remember(key, goals)

	noted := record.Markers{Problems: before.Problems}
	for _, kind := range kinds {
		noted.Marks = slices.Concat(noted.Marks, kind.goal.Wanted, kind.goal.Stale)
	}
	stored, err := r.saveMarkers(ctx, stored, noted)
	if err != nil {
		return err
	}

	var after record.Markers
	var wake time.Time
	for _, kind := range kinds {
		goal := kind.goal
		after.Marks = append(after.Marks, goal.Wanted...)
		if !kind.advance(ctx, now) {
			after.Marks = append(after.Marks, goal.Stale...)
		}
		after.Problems = append(after.Problems, kind.problems(before.Problems)...)
		wake = timing.Earliest(wake, goal.Next, kind.retry.Due, kind.calmAt)
	}
	r.Queue.WakeAt(key, wake, queue.PriorityNormal)
	if ctx.Err() != nil {
		return ctx.Err() // what failed for this reason is no problem to report
	}
	_, err = r.saveMarkers(ctx, stored, after)
	return err
}

// requests gives what each Context of the namespace asks for, in the order of their names.
func (r *Reconciler) requests(name string, now time.Time) (requests []marker.Request) {
	namespace := r.Namespaces.Get("", name)
	for _, tenantContext := range r.Contexts.InNamespace(name) {
		request := marker.Request{Class: tenantContext.Name, KeepMarkers: true}
		if namespace == nil { // its watch is behind
			requests = append(requests, request)
			continue
		}
		class := r.Classes.Get("", request.Class)
		in := r.Windows.GateInput(tenantContext, namespace, class,
			r.ContextRecords.Load(state.OwnerOf(queue.KeyOf(tenantContext))).Value)
		verdict := gate.Evaluate(in, now)
		// A held object would never lose its finalizer, and so never let the drain end.
		ending := tenantContext.DeletionTimestamp != nil || namespace.DeletionTimestamp != nil
		if ending && verdict.Suspend == nil {
			continue
		}
		if class != nil {
			selected, err := policy.Selects(class, policy.Tenant{Namespace: name, Labels: namespace.Labels})
			if err == nil && !selected {
				continue
			}
		}
		request.Windows, request.Manages = verdict.Objects, in.Manages
		// A window that is referred to but missing has been deleted, and that ends its hold.
		unreadable := verdict.BrokenWindow != nil && verdict.BrokenWindow.Reason == v1alpha1.ReasonInvalidWindow
		request.KeepMarkers = verdict.Suspend != nil || unreadable || in.Manages == nil
		request.RetryToken = fmt.Sprint(tenantContext.Annotations[v1alpha1.ReconcileAnnotation], "/",
			tenantContext.Status.CurrentVersion)
		requests = append(requests, request)
	}
	slices.SortFunc(requests, func(a, b marker.Request) int { return cmp.Compare(a.Class, b.Class) })
	return requests
}

// remember gives each goal its kind's memory, in a fixed order, and forgets the other kinds.
func (r *Reconciler) remember(key types.NamespacedName, goals map[schema.GroupKind]*marker.Goal) []*markedKind {
	memory := r.memories.Of(key)
	next := make(map[schema.GroupKind]*markedKind, len(goals))
	for name, goal := range goals {
		next[name] = cmp.Or((*memory)[name], &markedKind{Reconciler: r, namespace: key.Name})
		next[name].goal = goal
	}
	for name, kind := range *memory {
		if next[name] == nil {
			kind.stopWatching()
		}
	}
	*memory = next
	if len(next) == 0 {
		r.memories.Forget(key)
	}
	return slices.SortedFunc(maps.Values(next), func(a, b *markedKind) int {
		return cmp.Compare(a.goal.Kind.String(), b.goal.Kind.String())
	})
}

func (r *Reconciler) saveMarkers(
	ctx context.Context, stored store.Stored[record.Markers], next record.Markers,
) (store.Stored[record.Markers], error) {
	switch was := stored.Value; {
	case len(next.Marks) == 0 && len(next.Problems) == 0:
		return store.Stored[record.Markers]{Owner: stored.Owner}, r.MarkerRecords.Delete(ctx, stored)
	case was != nil && slices.Equal(was.Marks, next.Marks) && slices.Equal(was.Problems, next.Problems):
		return stored, nil
	}
	return r.MarkerRecords.Save(ctx, stored, &next)
}

// problems keeps what was reported before until every object has been tried again.
func (k *markedKind) problems(before []record.MarkProblem) (problems []record.MarkProblem) {
	kind, message := k.goal.Kind.String(), conditions.Shorten(k.trouble(), conditions.MaxMessage)
	for _, class := range k.goal.Classes {
		i := slices.IndexFunc(before, func(p record.MarkProblem) bool { return p.Class == class && p.Kind == kind })
		if i >= 0 && !k.settled {
			problems = append(problems, before[i])
		} else if message != "" {
			problems = append(problems, record.MarkProblem{Class: class, Kind: kind, Message: message})
		}
	}
	return problems
}

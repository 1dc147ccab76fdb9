package controller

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

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// markerSlice is how long a pass works on one kind before other namespaces get their turn.
const markerSlice = 250 * time.Millisecond

// markerReconciler sets and restores the markers of object windows. Its key is a namespace, since
// several classes may manage one kind.
type markerReconciler struct {
	*operator
	memories memories[map[schema.GroupKind]*markedKind]
	// served remembers the version of each kind, so that a window on many namespaces costs one discovery.
	served sync.Map
}

func newMarkerReconciler(o *operator) *markerReconciler { return &markerReconciler{operator: o} }

func markerKey(namespace string) types.NamespacedName { return types.NamespacedName{Name: namespace} }

// loadMarkers reads the record markers.<namespace>, which belongs to no one class.
func (o *operator) loadMarkers(namespace string) store.Stored[record.Markers] {
	return o.markerRecords.Load(inventory.Owner{Class: namespace})
}

func (o *operator) markerRecordChanged(owner inventory.Owner, _, _ *record.Markers) {
	o.markerQueue.add(markerKey(owner.Class), priorityNormal)
	o.enqueueContexts(o.contexts.Group(inNamespace(owner.Class)), priorityNormal)
	o.recountWindows(owner.Class)
}

// observeMarkers also passes the Context's triggers on, since all that concerns its windows brings
// a pass over it.
func (p *contextPass) observeMarkers() {
	seen := &p.observed
	var problem string
	if seen.Marked, problem = p.loadMarkers(p.owner.Namespace).Value.Of(p.owner.Class); problem != "" {
		seen.MarkerProblem = &gate.Cause{Reason: v1alpha1.ReasonObjectWindowRefused, Message: problem}
	}
	hasWindows := len(seen.Gate.Objects) > 0
	if hasWindows || p.memory.hadObjectWindows || seen.Marked || problem != "" {
		p.markerQueue.add(markerKey(p.owner.Namespace), priorityNormal)
	}
	if refused := seen.Gate.Problem != nil; refused != p.memory.hadRefusedWindow {
		p.memory.hadRefusedWindow = refused
		p.recountWindows(p.owner.Namespace)
	}
	p.memory.hadObjectWindows = hasWindows
}

func (r *markerReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	namespace, now := key.Name, r.Clock.Now()
	stored := r.loadMarkers(namespace)
	before := *cmp.Or(stored.Value, &record.Markers{})
	goals := marker.Goals(r.claims(namespace, now), before.Marks, now)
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
		if after.Marks = append(after.Marks, goal.Wanted...); !kind.advance(ctx, now) {
			after.Marks = append(after.Marks, goal.Stale...)
		}
		after.Problems = append(after.Problems, kind.problems(before.Problems)...)
		wake = earliest(wake, goal.Next, kind.retry.due, kind.calmAt)
	}
	r.markerQueue.wakeAt(key, wake, priorityNormal)
	if ctx.Err() != nil {
		return ctx.Err() // what failed for this reason is no problem to report
	}
	_, err = r.saveMarkers(ctx, stored, after)
	return err
}

// claims gives what each Context of the namespace asks for, in the order of their names.
func (r *markerReconciler) claims(name string, now time.Time) (claims []marker.Claim) {
	namespace := r.namespaces.Get("", name)
	for _, tenantContext := range r.contexts.Group(inNamespace(name)) {
		claim := marker.Claim{Class: tenantContext.Name, Frozen: true}
		if namespace == nil { // its watch is behind
			claims = append(claims, claim)
			continue
		}
		class := r.classes.Get("", claim.Class)
		in := r.gateInput(tenantContext, namespace, class, r.contextRecords.Load(ownerOf(keyOf(tenantContext))).Value)
		verdict := gate.Evaluate(in, now)
		// A held object would never lose its finalizer, and so never let the drain end.
		ending := tenantContext.DeletionTimestamp != nil || namespace.DeletionTimestamp != nil
		if ending && verdict.Suspend == nil {
			continue
		}
		if class != nil {
			if selected, err := policy.Selects(class, policy.Tenant{Namespace: name, Labels: namespace.Labels}); err == nil && !selected {
				continue
			}
		}
		claim.Windows, claim.Manages = verdict.Objects, in.Manages
		// A window that is referred to but missing has been deleted, and that ends its hold.
		unreadable := verdict.Hold != nil && verdict.Hold.Reason == v1alpha1.ReasonInvalidWindow
		claim.Frozen = verdict.Suspend != nil || unreadable || in.Manages == nil
		claim.Attempt = fmt.Sprint(tenantContext.Annotations[v1alpha1.ReconcileAnnotation], "/", tenantContext.Status.CurrentVersion)
		claims = append(claims, claim)
	}
	slices.SortFunc(claims, func(a, b marker.Claim) int { return cmp.Compare(a.Class, b.Class) })
	return claims
}

// remember gives each goal its kind's memory, in a fixed order, and forgets the other kinds.
func (r *markerReconciler) remember(key types.NamespacedName, goals map[schema.GroupKind]*marker.Goal) []*markedKind {
	memory := r.memories.of(key)
	next := make(map[schema.GroupKind]*markedKind, len(goals))
	for name, goal := range goals {
		next[name] = cmp.Or((*memory)[name], &markedKind{markerReconciler: r, namespace: key.Name})
		next[name].goal = goal
	}
	for name, kind := range *memory {
		if next[name] == nil {
			kind.stopWatching()
		}
	}
	if *memory = next; len(next) == 0 {
		r.memories.forget(key)
	}
	return slices.SortedFunc(maps.Values(next), func(a, b *markedKind) int { return cmp.Compare(a.goal.Kind.String(), b.goal.Kind.String()) })
}

func (r *markerReconciler) saveMarkers(ctx context.Context, stored store.Stored[record.Markers], next record.Markers) (store.Stored[record.Markers], error) {
	switch was := stored.Value; {
	case len(next.Marks) == 0 && len(next.Problems) == 0:
		return store.Stored[record.Markers]{Owner: stored.Owner}, r.markerRecords.Delete(ctx, stored)
	case was != nil && slices.Equal(was.Marks, next.Marks) && slices.Equal(was.Problems, next.Problems):
		return stored, nil
	}
	return r.markerRecords.Save(ctx, stored, &next)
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

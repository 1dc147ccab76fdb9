package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const (
	// maxActions is far more than any pass needs. It turns a planner that goes in circles into an error.
	maxActions = 200
	// passTimeout gives a worker back from a namespace whose requests hang.
	passTimeout = 2 * time.Minute
	// These are how long news of mere progress may wait, the second while other Contexts are queued.
	progressPatience, progressPatienceUnderLoad = time.Second, 30 * time.Second
)

type contextReconciler struct {
	*operator
	memories memories[contextMemory]
}

func newContextReconciler(o *operator) *contextReconciler { return &contextReconciler{operator: o} }

// contextPass is one pass over one Context.
type contextPass struct {
	*operator
	owner  inventory.Owner
	memory *contextMemory

	observed plan.Observed
	stored   store.Stored[record.Context]
	// manifests are those of Facts.Rendered, by the revision's id.
	manifests map[string]*manifests
}

// errPassOver ends a pass early, when another is sure to follow or none is needed.
var errPassOver = errors.New("pass over")

func (r *contextReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	tenantContext, namespace := r.contexts.Get(key.Namespace, key.Name), r.namespaces.Get("", key.Namespace)
	orphaned := tenantContext == nil && r.contextRecords.Load(ownerOf(key)).Value != nil
	if !orphaned {
		r.orphans.Delete(ownerOf(key))
	}
	if tenantContext == nil {
		r.board.withdraw(ownerOf(key))
	}
	if tenantContext == nil && !orphaned {
		r.memories.of(key).lookout.stop()
		r.memories.forget(key)
		r.contextQueue.wakeAt(key, time.Time{}, priorityNormal)
		return nil
	}
	if namespace == nil && !orphaned {
		return nil // its watch is behind, and will call for a pass
	}

	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	p := &contextPass{operator: r.operator, owner: ownerOf(key), memory: r.memories.of(key), manifests: map[string]*manifests{}}
	p.observed = plan.Observed{Context: tenantContext, Namespace: namespace, Facts: plan.NewFacts()}
	var err error
	if orphaned {
		err = p.standInFor(ctx, key, namespace)
	}
	if err == nil {
		err = p.run(ctx)
	}
	if errors.Is(err, errPassOver) {
		return nil
	}
	return err
}

func (p *contextPass) run(ctx context.Context) error {
	if p.observeIntent(ctx); p.giveWay(ctx) {
		return nil
	}
	for range maxActions {
		p.observeObjects(ctx)
		next := plan.Next(p.observed, p.Clock.Now())
		if next.Action == nil {
			return p.finish(ctx, next)
		}
		if err := p.carryOut(ctx, next.Action); errors.Is(err, errPassOver) {
			return err
		} else if err != nil {
			return p.reportError(ctx, next.Action, err)
		}
	}
	return fmt.Errorf("no end after %d actions", maxActions)
}

// giveWay sends a Context back in line that went ahead for a stop and has none to make. An edit of a
// window may stop any Context, but one that opens on a thousand must not keep a pause waiting.
func (p *contextPass) giveWay(ctx context.Context) bool {
	if !p.contextQueue.wentAhead(p.key()) {
		return false
	}
	if p.observeObjects(ctx); plan.MustScaleDown(p.observed, p.Clock.Now()) {
		return false
	}
	p.leaveUnfinished()
	p.enqueueOwner(p.owner)
	return true
}

// leaveUnfinished keeps the timer of the next stop, and a call for a retry, for a later pass.
func (p *contextPass) leaveUnfinished() {
	p.contextQueue.wakeAt(p.key(), p.observed.Gate.Wake, stopIf(p.observed.Gate.WakeStops))
	if p.observed.Retry {
		p.memory.obstacleChanged.Store(true)
	}
}

func (p *contextPass) key() types.NamespacedName { return keyOf(p.observed.Context) }

func (p *contextPass) finish(ctx context.Context, next plan.Plan) error {
	stopping := next.Stopped && next.Status.Phase == v1alpha1.PhaseStopping
	p.post(report{member: next.Member, stopping: stopping, stalled: meta.IsStatusConditionTrue(next.Status.Conditions, v1alpha1.ConditionStalled)})
	p.memory.failingSince = time.Time{}
	wake := earliest(next.Wake, p.memory.settle(next, p.observed.Retry, p.Clock.Now()))
	p.contextQueue.wakeAt(p.key(), wake, stopIf(p.observed.Gate.WakeStops && wake.Equal(p.observed.Gate.Wake)))

	key, memory := p.key(), p.memory
	memory.lookout.watch(p.lifetime, p.client, next.Await, func() {
		memory.obstacleChanged.Store(true)
		p.contextQueue.add(key, priorityNormal)
	})
	if delay := p.statusDelay(next.Status); delay > 0 {
		p.contextQueue.addAfter(key, delay)
		return nil
	}
	p.memory.putOffSince = time.Time{}
	return p.setStatus(ctx, next.Status)
}

// statusDelay puts off news of mere progress, which is often out of date before anybody reads it.
func (p *contextPass) statusDelay(next v1alpha1.ContextStatus) time.Duration {
	written, patience := p.observed.Context.Status, progressPatience
	switch {
	case !onlyProgress(written, next):
		return 0
	case p.contextQueue.items.Len() > p.Workers:
		patience = progressPatienceUnderLoad
	case written.ObservedGeneration != next.ObservedGeneration:
		return 0
	}
	p.memory.putOffSince = cmp.Or(p.memory.putOffSince, time.Now())
	return patience - time.Since(p.memory.putOffSince)
}

// onlyProgress reports whether a status says no more than how far a Context is that was not ready
// anyway.
func onlyProgress(written, next v1alpha1.ContextStatus) bool {
	working := func(status v1alpha1.ContextStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReconciling)
	}
	return working(next) && (len(written.Conditions) == 0 || working(written)) && !equality.Semantic.DeepEqual(written, next) &&
		meta.IsStatusConditionTrue(written.Conditions, v1alpha1.ConditionPaused) == meta.IsStatusConditionTrue(next.Conditions, v1alpha1.ConditionPaused)
}

func (p *contextPass) post(next report) {
	if class := p.observed.Class; class != nil {
		next.classGeneration = class.Generation
	}
	if p.observed.Orphan {
		return
	}
	switch changed, urgent := p.board.post(p.owner, next); {
	case urgent:
		p.enqueueClass(p.owner.Class)
	case changed:
		p.enqueueClassAtLull(p.owner.Class)
	}
	// Whom a change of the class's record concerns was judged by the report before this one.
	if p.observed.Class != nil && p.classRecords.Load(inventory.Owner{Class: p.owner.Class}).Value != p.observed.ClassRecord {
		p.contextQueue.add(p.key(), priorityNormal)
	}
}

// failingPatience is how long the rollout waits for a Context whose passes end in errors.
const failingPatience = 20 * time.Second

// stepAside keeps a Context that cannot finish a pass from holding a slot or a wave.
func (p *contextPass) stepAside(ctx context.Context) {
	now := p.Clock.Now()
	if p.memory.failingSince = cmp.Or(p.memory.failingSince, now); now.Sub(p.memory.failingSince) < failingPatience {
		return
	}
	p.observed.Record = p.stored.Value
	member, next := plan.WhileFailing(p.observed, now)
	if next != nil && p.save(ctx, next, nil) != nil {
		member.GrantDone = p.stored.Value.GrantDone // the slot stays taken until a later try
	}
	p.post(report{member: member})
}

func (p *contextPass) setStatus(ctx context.Context, status v1alpha1.ContextStatus) (err error) {
	if p.observed.Orphan {
		p.memory.orphanStatus, p.observed.Context.Status = status, status
		return nil
	}
	if !equality.Semantic.DeepEqual(status, p.observed.Context.Status) {
		p.observed.Context, err = writeStatus(ctx, p.client, p.contexts, p.observed.Context, func(c *v1alpha1.Context) { c.Status = *status.DeepCopy() })
	}
	return err
}

// reportError shows a passing fault in status.
func (p *contextPass) reportError(ctx context.Context, action plan.Action, err error) error {
	p.leaveUnfinished()
	p.stepAside(ctx)
	if isRace(err) || errors.Is(err, context.Canceled) {
		return err
	}
	seen := p.observed.Context
	status := *seen.Status.DeepCopy()
	set := conditions.New(status.Conditions, seen.Generation, p.Clock.Now())
	set.State(conditions.Working(v1alpha1.ReasonRetrying, err.Error()))
	if _, scaling := action.(plan.Scale); scaling {
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonRetrying, err.Error())
	}
	status.ObservedGeneration, status.Conditions, status.Phase = seen.Generation, set.List(), v1alpha1.PhaseProgressing
	if seen.DeletionTimestamp != nil {
		status.Phase = v1alpha1.PhaseDraining
	}
	// The failed action's error decides about the next try, whatever becomes of this write.
	_ = p.setStatus(ctx, status)
	return err
}

// Package contexts reconciles Contexts. It observes, asks plan.Next for an action, carries that out,
// and asks again until there is none.
package contexts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/kube/update"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

const (
	// maxActions is far more than any pass needs. It turns a planner that goes in circles into an error.
	maxActions = 200
	// passTimeout gives a worker back from a namespace whose requests hang.
	passTimeout = 2 * time.Minute
	// These are how long news of mere progress may wait, the second while other Contexts are queued.
	progressPatience, progressPatienceUnderLoad = time.Second, 30 * time.Second
)

// Reconciler starts, stops, swaps and repairs the controller of each Context.
type Reconciler struct {
	Client    client.WithWatch
	Discovery discovery.DiscoveryInterface
	Clock     clock.PassiveClock
	Queue     *queue.Queue
	// Workers is how many passes run at once.
	Workers int
	// Starts limits how many controllers start in a second.
	Starts *rate.Limiter
	Leader *state.Leader
	Events state.Events
	Wake   Waker

	Contexts       state.Contexts
	Classes        *cache.Cache[v1alpha1.ControllerClass]
	Namespaces     state.Namespaces
	Windows        state.Windows
	Pods           *cache.Cache[inventory.Pod]
	Objects        *apply.Applier
	ContextRecords state.ContextRecords
	ClassRecords   *store.Records[record.Class]
	MarkerRecords  state.MarkerRecords
	Templates      *state.TemplateCache
	Rollouts       *state.RolloutState
	Orphans        *state.Orphans

	memories queue.PerKey[contextMemory]
}

// Waker calls for the passes that follow from a pass over a Context.
type Waker interface {
	WakeContext(inventory.Owner)
	WakeClass(class string)
	// WakeClassDebounced is for news of mere progress.
	WakeClassDebounced(class string)
	WakeMarkers(namespace string)
	WakeWindows(namespace string)
}

// pass is one pass over one Context.
type pass struct {
	*Reconciler
	owner  inventory.Owner
	memory *contextMemory

	observed plan.Observed
	stored   store.Stored[record.Context]
	// manifests are those of Facts.Rendered, by the revision's id.
	manifests map[string]*manifests
}

// errPassOver ends a pass early, when another is sure to follow or none is needed.
var errPassOver = errors.New("pass over")

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) error {
	tenantContext, namespace := r.Contexts.Get(key.Namespace, key.Name), r.Namespaces.Get("", key.Namespace)
	orphaned := tenantContext == nil && r.ContextRecords.Load(state.OwnerOf(key)).Value != nil
	if !orphaned {
		r.Orphans.Delete(state.OwnerOf(key))
	}
	if tenantContext == nil {
		r.Rollouts.DeleteReport(state.OwnerOf(key))
	}
	if tenantContext == nil && !orphaned {
		r.memories.Of(key).obstacleWatch.stop()
		r.memories.Forget(key)
		r.Queue.WakeAt(key, time.Time{}, queue.PriorityNormal)
		return nil
	}
	if namespace == nil && !orphaned {
		return nil // its watch is behind, and will call for a pass
	}

	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	p := &pass{Reconciler: r, owner: state.OwnerOf(key), memory: r.memories.Of(key), manifests: map[string]*manifests{}}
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

func (p *pass) run(ctx context.Context) error {
	if p.observeIntent(ctx); p.requeueUnlessStopping(ctx) {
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

// requeueUnlessStopping puts a Context back in the queue, at normal priority, if it was queued as a
// stop and turns out to have nothing to scale down. An edit of a window queues every Context as a
// stop, and a window that opens for a thousand of them must not delay a real pause.
func (p *pass) requeueUnlessStopping(ctx context.Context) bool {
	if !p.Queue.AheadOfOthers(p.key()) {
		return false
	}
	if p.observeObjects(ctx); plan.MustScaleDown(p.observed, p.Clock.Now()) {
		return false
	}
	p.leaveUnfinished()
	p.Wake.WakeContext(p.owner)
	return true
}

// leaveUnfinished keeps the timer of the next stop, and a call for a retry, for a later pass.
func (p *pass) leaveUnfinished() {
	p.Queue.WakeAt(p.key(), p.observed.Gate.Wake, queue.StopIf(p.observed.Gate.WakeStops))
	if p.observed.Retry {
		p.memory.obstacleChanged.Store(true)
	}
}

func (p *pass) key() types.NamespacedName { return queue.KeyOf(p.observed.Context) }

func (p *pass) finish(ctx context.Context, next plan.Plan) error {
	stopping := next.Stopped && next.Status.Phase == v1alpha1.PhaseStopping
	p.report(state.ContextReport{Member: next.Member, Stopping: stopping, Stalled: meta.IsStatusConditionTrue(next.Status.Conditions, v1alpha1.ConditionStalled)})
	p.memory.failingSince = time.Time{}
	wake := queue.Earliest(next.Wake, p.memory.settle(next, p.observed.Retry, p.Clock.Now()))
	p.Queue.WakeAt(p.key(), wake, queue.StopIf(p.observed.Gate.WakeStops && wake.Equal(p.observed.Gate.Wake)))

	key, memory := p.key(), p.memory
	memory.obstacleWatch.watch(p.Leader.Lifetime, p.Client, next.Await, func() {
		memory.obstacleChanged.Store(true)
		p.Queue.Add(key, queue.PriorityNormal)
	})
	if delay := p.statusDelay(next.Status); delay > 0 {
		p.Queue.AddAfter(key, delay)
		return nil
	}
	p.memory.putOffSince = time.Time{}
	return p.setStatus(ctx, next.Status)
}

// statusDelay puts off news of mere progress, which is often out of date before anybody reads it.
func (p *pass) statusDelay(next v1alpha1.ContextStatus) time.Duration {
	written, patience := p.observed.Context.Status, progressPatience
	switch {
	case !onlyProgress(written, next):
		return 0
	case p.Queue.Items().Len() > p.Workers:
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

func (p *pass) report(next state.ContextReport) {
	if class := p.observed.Class; class != nil {
		next.ClassGeneration = class.Generation
	}
	if p.observed.Orphan {
		return
	}
	switch changed, urgent := p.Rollouts.SetReport(p.owner, next); {
	case urgent:
		p.Wake.WakeClass(p.owner.Class)
	case changed:
		p.Wake.WakeClassDebounced(p.owner.Class)
	}
	// When the class's record changes, the Contexts to wake are picked by their reports. If it changed
	// during this pass, that choice rested on the previous report, so this Context may have been missed.
	if p.observed.Class != nil && p.ClassRecords.Load(inventory.Owner{Class: p.owner.Class}).Value != p.observed.ClassRecord {
		p.Queue.Add(p.key(), queue.PriorityNormal)
	}
}

// failingPatience is how long the rollout waits for a Context whose passes end in errors.
const failingPatience = 20 * time.Second

// releaseSlotAfterErrors keeps a Context that cannot finish a pass from holding a slot or a wave.
func (p *pass) releaseSlotAfterErrors(ctx context.Context) {
	now := p.Clock.Now()
	if p.memory.failingSince = cmp.Or(p.memory.failingSince, now); now.Sub(p.memory.failingSince) < failingPatience {
		return
	}
	p.observed.Record = p.stored.Value
	member, next := plan.WhileFailing(p.observed, now)
	if next != nil && p.save(ctx, next, nil) != nil {
		member.GrantDone = p.stored.Value.GrantDone // the slot stays taken until a later try
	}
	p.report(state.ContextReport{Member: member})
}

func (p *pass) setStatus(ctx context.Context, status v1alpha1.ContextStatus) (err error) {
	if p.observed.Orphan {
		p.memory.orphanStatus, p.observed.Context.Status = status, status
		return nil
	}
	if !equality.Semantic.DeepEqual(status, p.observed.Context.Status) {
		p.observed.Context, err = update.Status(ctx, p.Client, p.Contexts.Cache, p.observed.Context, func(c *v1alpha1.Context) { c.Status = *status.DeepCopy() })
	}
	return err
}

// reportError shows a passing fault in status.
func (p *pass) reportError(ctx context.Context, action plan.Action, err error) error {
	p.leaveUnfinished()
	p.releaseSlotAfterErrors(ctx)
	if queue.IsRace(err) || errors.Is(err, context.Canceled) {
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

// Package contexts reconciles Contexts. It observes, asks plan.Next for an action, carries that out,
// and asks again until there is none.
package contexts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/operator/internal/state/managed"
	"github.com/stagger-operator/stagger/operator/internal/state/queries"
)

const (
	// A pass may take this many actions, and so many more for each object. That is far more than any
	// needs, and turns a planner that goes in circles into an error.
	baseActions, actionsPerObject = 200, 10
	// passTimeout gives a worker back from a namespace whose requests hang.
	passTimeout = 2 * time.Minute
)

// Reconciler starts, stops, swaps and repairs the controller of each Context.
type Reconciler struct {
	Client    client.WithWatch
	Discovery discovery.DiscoveryInterface
	Logs      corev1client.PodsGetter
	Clock     clock.PassiveClock
	Queue     *queue.Queue
	// Workers is how many passes run at once.
	Workers int
	// ProxyImage is the one that new revisions get.
	ProxyImage string
	// Starts limits how many controllers start in a second.
	Starts *queue.Turns
	Leader *state.Leader
	Events state.Events
	Wake   Waker

	Contexts       state.Contexts
	Classes        *cache.Cache[v1alpha1.ControllerClass]
	PlacedClass    func(name string) *v1alpha1.ControllerClass
	Namespaces     state.Namespaces
	Windows        state.Windows
	Pods           *state.Pods
	Quotas         state.Quotas
	PodReader      *apply.PodReader
	Objects        *apply.Applier
	ContextRecords state.ContextRecords
	ClassRecords   *store.Records[record.Class]
	MarkerRecords  state.MarkerRecords
	Templates      *state.TemplateCache
	Rollouts       *state.RolloutState
	Orphans        *state.Orphans
	Managed        *managed.Watches
	Queries        *queries.Runner
	Secrets        *state.SecretCopies

	memories queue.PerKey[contextMemory]
	leases   state.Leases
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

	observed situation.Observed
	stored   store.Stored[record.Context]
	// manifests are those of Facts.Rendered, by the revision's id.
	manifests map[string]*manifests
	// compared has what this pass has learned for record.Context.Compared.
	compared []string
	// retriedByHand is true if somebody has just asked for a retry, and patient as in contextMemory.
	retriedByHand, patient bool
	// deferredErr is what the deferred actions have failed with.
	deferredErr error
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
		r.Secrets.KeepOnly(state.OwnerOf(key), nil)
		r.memories.Forget(key)
		r.Pods.Forget(state.OwnerOf(key))
		r.Templates.ForgetTenant(state.OwnerOf(key))
		r.Starts.Leave(key)
		r.releaseChecks(state.OwnerOf(key), action.Facts{})
		r.Queue.WakeAt(key, time.Time{}, queue.PriorityNormal)
		return nil
	}
	if namespace == nil && !orphaned {
		return nil // its watch is behind, and will call for a pass
	}

	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	p := &pass{Reconciler: r, owner: state.OwnerOf(key), memory: r.memories.Of(key), manifests: map[string]*manifests{}}
	p.observed = situation.Observed{Context: tenantContext, Namespace: namespace, Facts: action.NewFacts()}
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
	p.observeIntent(ctx)
	if p.requeueUnlessStopping(ctx) {
		return nil
	}
	if err := p.confirmStatus(ctx); err != nil {
		return err
	}
	for count := 0; ; count++ {
		p.observeObjects(ctx)
		next := plan.Next(p.observed, p.Clock.Now())
		if next.Action == nil {
			return errors.Join(p.finish(ctx, next), p.deferredErr)
		}
		if count >= baseActions+actionsPerObject*len(cmp.Or(p.observed.Record, &record.Context{}).Objects) {
			return p.reportError(ctx, next.Action, fmt.Errorf(
				"no end after %d actions, of which the last is %T; look for an admission webhook that undoes "+
					"what Stagger writes", count, next.Action))
		}
		var err error
		if next.Deferrable != "" {
			err = p.carryOutDeferrable(ctx, next.Deferrable, next.Action)
		} else {
			err = p.carryOut(ctx, next.Action)
		}
		if errors.Is(err, errPassOver) {
			return err
		} else if err != nil {
			return p.reportError(ctx, next.Action, err)
		}
	}
}

// requeueUnlessStopping puts a Context back in the queue, at normal priority, if it was queued as a
// stop and turns out to have nothing to scale down. An edit of a window queues every Context as a
// stop, and a window that opens for a thousand of them must not delay a real pause.
func (p *pass) requeueUnlessStopping(ctx context.Context) bool {
	if !p.Queue.AheadOfOthers(p.key()) {
		return false
	}
	p.observeObjects(ctx)
	if plan.MustScaleDown(p.observed, p.Clock.Now()) {
		return false
	}
	p.requeue()
	return true
}

// requeue hands what is left of this pass to a new one. The caller must end the pass.
func (p *pass) requeue() {
	p.leaveUnfinished()
	p.Wake.WakeContext(p.owner)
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
	// A pass that has left out a step knows too little for a report, unless that is to say that it keeps failing.
	complete := len(p.observed.Facts.Deferred) == 0

	if complete || p.observed.Failing {
		p.report(state.ContextReport{
			Member: next.Member, Stopping: next.Status.Phase == v1alpha1.PhaseStopping,
			Stalled: meta.IsStatusConditionTrue(next.Status.Conditions, v1alpha1.ConditionStalled),
		})
	}
	if complete {
		p.memory.failingSince = time.Time{}
	} else {
		p.memory.failingSince = cmp.Or(p.memory.failingSince, p.Clock.Now())
	}
	p.memory.idle = next.Idle
	p.timeWakeUp(next)
	// A pass that did not ask has no start ahead of it, so its turn or its place in the line is free.
	mayStart := p.observed.Facts.MayStart
	p.memory.queuedToStart = mayStart != nil && !*mayStart
	if mayStart == nil {
		p.Starts.Leave(p.key())
	}
	p.releaseChecks(p.owner, p.observed.Facts)
	wake := timing.Earliest(next.Wake, p.memory.settle(next, p.observed.Retry, p.Clock.Now()))
	p.Queue.WakeAt(p.key(), wake, queue.StopIf(p.observed.Gate.WakeStops && wake.Equal(p.observed.Gate.Wake)))

	p.Secrets.KeepOnly(p.owner, p.observed.Facts.Secrets)
	key, memory := p.key(), p.memory
	memory.obstacleWatch.watch(p.Leader.Lifetime, p.Client, next.Await, func() {
		memory.obstacleChanged.Store(true)
		p.Queue.Add(key, queue.PriorityNormal)
	})
	if err := p.saveUnsaved(ctx, next.Status); err != nil {
		return err
	}
	if delay := p.statusDelay(next.Status); delay > 0 {
		p.Queue.AddAfter(key, delay)
		return nil
	}
	p.memory.putOffSince = time.Time{}
	return p.setStatus(ctx, next.Status)
}

// releaseChecks ends the watches and queries that a finished pass did not ask for.
func (r *Reconciler) releaseChecks(owner inventory.Owner, asked action.Facts) {
	if asked.Managed == nil {
		r.Managed.Release(owner)
	}
	if asked.Answers == nil {
		r.Queries.Release(owner)
	}
}

package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// steps are asked in order, and the first action wins. Scaling down comes first and needs nothing
// but the record, so that no fault further on can keep a controller from stopping.
var steps = []func(*planner) Action{
	(*planner).scaleDownToStop,
	(*planner).addFinalizer,
	(*planner).rebuildRecord,
	(*planner).unblockDeletions,
	(*planner).forgetFailures,
	(*planner).judgeTrial,
	(*planner).changeRevision,
	(*planner).drain,
	(*planner).confirmStop,
	(*planner).remove,
	(*planner).converge,
	(*planner).keepBooks,
	(*planner).explainMissingPods,
}

// Next gives the next action for a Context, or else its state.
func Next(observed Observed, now time.Time) Plan {
	p := newPlanner(observed, now)
	for _, step := range steps {
		if action := step(p); action != nil {
			return Plan{Action: action}
		}
	}
	status := p.status()
	return Plan{
		Status: status, Member: p.member(), Wake: p.wake, Await: p.await,
		Refused: p.refused, Stopped: p.stop != nil,
	}
}

// planner holds one call of Next: what was observed, and what the steps have concluded so far.
type planner struct {
	Observed
	now   time.Time
	claim inventory.Claim

	// deleting is true for a Context that is being deleted, or whose namespace is.
	deleting bool
	// stop is why the Context is to have no pods, if it is.
	stop *gate.Cause
	// choice is where the Context is headed.
	choice choice
	// workloads are the recorded ones that are Stagger's, with what is known of each.
	workloads []workload

	// podsGone is true once a stop is confirmed.
	podsGone bool
	// activity is what the Context waits for on its way, and stall what a person must mend.
	activity, stall *obstacle
	// pending is why the next revision is not taken yet.
	pending *obstacle
	// draining says what a deletion waits for.
	draining  string
	wantsSlot bool
	// behindOwnSwap is true while the class's change waits for the tenant's, or for a rollback.
	behindOwnSwap bool
	blocked       []string

	wake    time.Time
	await   *inventory.Ref
	refused bool
}

// obstacle is a reason with its message.
type obstacle struct {
	reason, message string
	// stalls is true if a person must act.
	stalls bool
}

func waiting(reason, message string) *obstacle { return &obstacle{reason, message, false} }
func stalled(reason, message string) *obstacle { return &obstacle{reason, message, true} }

func newPlanner(observed Observed, now time.Time) *planner {
	p := &planner{Observed: observed, now: now}
	p.claim = inventory.Claim{
		Owner: inventory.Owner{Class: p.Context.Name, Namespace: p.Context.Namespace},
		Adopt: p.Class != nil && p.Class.Spec.Adopt,
	}
	p.deleting = p.Context.DeletionTimestamp != nil || p.namespaceEnding()
	p.stop = p.whyStopped()
	p.workloads = p.findWorkloads()
	p.choice = p.choose()
	p.wakeAt(p.Gate.Wake)
	return p
}

func (p *planner) namespaceEnding() bool { return p.Namespace.GetDeletionTimestamp() != nil }

func (p *planner) tenant() policy.Tenant {
	return policy.Tenant{Namespace: p.Context.Namespace, Labels: p.Namespace.GetLabels()}
}

func (p *planner) wakeAt(t time.Time) {
	if !t.IsZero() && (p.wake.IsZero() || t.Before(p.wake)) {
		p.wake = t
	}
}

func (p *planner) whyStopped() *gate.Cause {
	if p.Class != nil {
		selected, err := policy.Selects(p.Class, p.tenant())
		if err != nil && (p.Record == nil || p.Record.Stopped) {
			// Until the selector can be read, nobody knows that this namespace may start.
			return &gate.Cause{Reason: v1alpha1.ReasonInvalidClass, ByAdmin: true,
				Message: "the namespaceSelector of class " + p.Class.Name + " cannot be read, and nothing starts until an admin corrects it"}
		}
		if err == nil && !selected {
			return &gate.Cause{Reason: v1alpha1.ReasonNamespaceNotSelected, ByAdmin: true,
				Message: "the namespaceSelector of class " + p.Class.Name + " does not select this namespace; ask an admin to label the namespace, or delete the Context"}
		}
	}
	if p.Gate.Stop != nil {
		return p.Gate.Stop
	}
	if p.orphanStops() {
		return &gate.Cause{Reason: v1alpha1.ReasonPaused, Message: "its Context is gone"}
	}
	if p.Gate.BrokenWindow != nil && (p.Record == nil || p.Record.Stopped) && !p.hasStrayWorkloads() {
		return p.Gate.BrokenWindow
	}
	return nil
}

// handsOff reports whether a suspension keeps Stagger from writing anything but a stop.
func (p *planner) handsOff() bool {
	if p.Gate.Suspend == nil {
		return false
	}
	trial := p.trial()
	return p.Gate.Suspend.ByAdmin || trial == nil || !trial.Forced || trial.Ready || trial.Failed
}

func (p *planner) trial() *record.Trial {
	if p.Record == nil {
		return nil
	}
	return p.Record.Trial
}

func (p *planner) removing() bool { return p.Record != nil && p.Record.Removing }

// live gives the freshest view of an object, or nil if it is not known to exist.
func (p *planner) live(key inventory.Key) *inventory.Live {
	if live := p.Live[key]; live != nil {
		return live
	}
	return p.Facts.Found[key]
}

func (p *planner) addFinalizer() Action {
	if p.deleting || p.Gate.Suspend != nil || slices.Contains(p.Context.Finalizers, v1alpha1.Finalizer) {
		return nil
	}
	return AddFinalizer{}
}

// save gives the action that stores the record as change leaves it.
func (p *planner) save(event *Event, change func(*record.Context)) Action {
	next := p.Record.Clone()
	change(next)
	return Save{Record: next, Event: event}
}

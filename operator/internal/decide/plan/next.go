package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// step looks at one concern. It changes nothing, and gets what the steps before it have found.
type step func(p *planner, earlier findings) findings

// steps are asked in order, and the first action wins. Scaling down comes first and needs nothing
// but the record, so that no fault further on can keep a controller from stopping.
var steps = []step{
	(*planner).scaleDownToStop,
	(*planner).addFinalizer,
	(*planner).rebuildRecord,
	(*planner).recordUnrecordedWorkloads,
	(*planner).unblockDeletions,
	(*planner).pauseAutoscalers,
	(*planner).markNamespace,
	(*planner).identifyRevision,
	(*planner).forgetFailures,
	(*planner).judgeAttempt,
	(*planner).settleBlame,
	(*planner).changeRevision,
	(*planner).changeIgnoreRules,
	(*planner).drain,
	(*planner).confirmStop,
	(*planner).remove,
	(*planner).copyTenantSecrets,
	(*planner).converge,
	(*planner).syncRecord,
	(*planner).explainMissingPods,
	(*planner).checkOverdue,
}

// Next gives the next action for a Context, or else its state.
func Next(observed Observed, now time.Time) Plan {
	p := newPlanner(observed, now)
	found := wakeAt(p.Gate.Wake)
	for _, step := range steps {
		switch found = found.and(step(p, found)); {
		case found.action != nil:
			return Plan{Action: found.action}
		case found.publishFirst:
			return Plan{Action: WriteStatus{Status: p.status(found)}}
		}
	}
	return Plan{
		Status: p.status(found), Member: p.member(found), Wake: found.wake, Await: found.await,
		Refused: found.refused, RunState: p.run.state, NeedsNoPods: p.needsNoPods(),
	}
}

// planner is what was observed, and what follows from it directly. No step changes it.
type planner struct {
	Observed
	now       time.Time
	ownership inventory.Ownership

	// deleting is true for a Context that is being deleted, or whose namespace is.
	deleting bool
	// unrecorded are the objects that Stagger wrote for the Context and that its record lacks.
	unrecorded []inventory.Object
	// workloads are those that are Stagger's, with what is known of each.
	workloads []workload
	// run says whether the Context is meant to have pods.
	run desiredRun
	// choice is where the Context is headed.
	choice choice
}

func newPlanner(observed Observed, now time.Time) *planner {
	p := &planner{Observed: observed, now: now}
	p.ownership = inventory.Ownership{
		Owner: inventory.Owner{Class: p.Context.Name, Namespace: p.Context.Namespace},
		Adopt: p.Class != nil && p.Class.Spec.Adopt,
	}
	p.deleting = p.Context.DeletionTimestamp != nil || p.namespaceEnding()
	p.unrecorded = p.findUnrecorded()
	p.workloads = p.findWorkloads()
	p.run = p.desiredRun()
	p.choice = p.choose()
	return p
}

func (p *planner) namespaceEnding() bool { return p.Namespace.GetDeletionTimestamp() != nil }

func (p *planner) tenant() policy.Tenant {
	return policy.Tenant{Namespace: p.Context.Namespace, Labels: p.Namespace.GetLabels()}
}

// handsOff reports whether a suspension keeps Stagger from writing anything but a stop. A tenant's
// own suspension does not delay the swap away from an excluded version.
func (p *planner) handsOff() bool {
	if p.Gate.Suspend == nil {
		return false
	}
	attempt := p.attempt()
	return p.Gate.Suspend.ByAdmin || attempt == nil || !attempt.Forced || attempt.State != record.Starting
}

// attempt is nil if there is none.
func (p *planner) attempt() *record.Attempt {
	if p.Record == nil {
		return nil
	}
	return p.Record.Attempt
}

func (p *planner) removing() bool { return p.Record != nil && p.Record.Removing }

// live gives the freshest view of an object, or nil if it is not known to exist.
func (p *planner) live(key inventory.Key) *inventory.Live {
	if live := p.Live[key]; live != nil {
		return live
	}
	return p.Facts.Found[key]
}

func (p *planner) addFinalizer(findings) findings {
	if p.deleting || p.Gate.Suspend != nil || slices.Contains(p.Context.Finalizers, v1alpha1.Finalizer) {
		return findings{}
	}
	return do(AddFinalizer{})
}

// save gives the action that stores the record as change leaves it.
func (p *planner) save(event *Event, change func(*record.Context)) findings {
	next := p.Record.Clone()
	change(next)
	return do(Save{Record: next, Event: event})
}

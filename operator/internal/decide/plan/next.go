// Package plan decides what to do next for one Context. It is pure: the reconciler observes, asks
// Next, carries out the one action that it gets, and asks again until there is none.
package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/decide/status"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Plan is either an action, or the Context's state once there is nothing more to do.
type Plan struct {
	Action action.Action
	// Deferrable is set if the pass can go on without the action. It is then the key for Facts.Deferred.
	Deferrable string

	Status v1alpha1.ContextStatus
	Member rollout.Member
	// Wake is when to plan again even if no watch fires, or zero.
	Wake time.Time
	// Await is an object outside the watches whose next change is a reason to plan again.
	Await *inventory.Ref
	// Refused is true while something that the API server refused is worth another try later.
	Refused bool
	Mode    situation.Mode
	// NeedsNoPods is true while a stop, a swap or a deletion needs the workloads at zero.
	NeedsNoPods bool
	// ControllerReady is true while the workloads are ready, whatever status says besides.
	ControllerReady bool
	// Idle is to be observed by the next pass.
	Idle sleep.Timer
}

// Next gives the next action for a Context, or else its state.
func Next(observed situation.Observed, now time.Time) Plan {
	p := newPlanner(observed, now)
	found := wakeAt(p.Gate.Wake)
	for _, step := range steps {
		found = found.and(p.ask(step, found))
		switch {
		case found.action != nil && step.flags&deferrable != 0:
			return Plan{Action: found.action, Deferrable: step.name}
		case found.action != nil:
			return Plan{Action: found.action}
		case found.publishFirst:
			return Plan{Action: action.WriteStatus{Status: p.status(found)}}
		}
	}
	return Plan{
		Status: p.status(found), Member: p.member(found), Wake: found.wake, Await: found.await, Refused: found.refused,
		Mode: p.Mode, NeedsNoPods: p.Mode.NeedsNoPods() || p.RestartPending(), Idle: found.idle,
		ControllerReady: p.Health().Ready,
	}
}

// planner has the steps as its methods.
type planner struct{ *situation.Situation }

func newPlanner(observed situation.Observed, now time.Time) *planner {
	return &planner{situation.Of(observed, now)}
}

func (p *planner) status(found findings) v1alpha1.ContextStatus {
	return status.Of(p.Situation, status.Findings{
		Activity:    found.activity,
		Stall:       found.stall,
		Pending:     found.pending,
		Overdue:     found.overdue,
		Draining:    found.draining,
		Stays:       found.stays,
		Checks:      found.checks,
		PodsGone:    found.podsGone,
		Awake:       found.awake,
		LastChanged: found.lastChanged,
		Notes:       p.objectNotes(),
	})
}

func (p *planner) addFinalizer(findings) findings {
	if p.Deleting || slices.Contains(p.Context.Finalizers, v1alpha1.Finalizer) {
		return findings{}
	}
	return do(action.AddFinalizer{})
}

// save gives the action that stores the record as change leaves it.
func (p *planner) save(event *action.Event, change func(*record.Context)) findings {
	next := p.Record.Clone()
	change(next)
	return do(action.Save{Record: next, Event: event})
}

package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func (p *planner) status() v1alpha1.ContextStatus {
	status := v1alpha1.ContextStatus{
		ObservedGeneration:   p.Context.Generation,
		TargetVersion:        p.choice.wish,
		NextTransitionType:   p.Gate.NextTransitionType,
		Restrictions:         p.Gate.Restrictions,
		Ignored:              slices.Concat(p.choice.ignored, p.Gate.Ignored),
		Windows:              p.Gate.Windows,
		Notes:                slices.Concat(policy.Notes(p.choice.ignored), p.Gate.Notes),
		LastHandledReconcile: cmp.Or(p.reconcileToken(), p.Context.Status.LastHandledReconcile),
	}
	if p.Record != nil {
		status.CurrentVersion = p.Record.ReadyVersion
	}
	if len(policy.Rollout(p.Class).Waves) > 0 {
		status.Wave = p.choice.wave.Name
	}
	if !p.Gate.NextTransition.IsZero() {
		status.NextTransition = &metav1.Time{Time: p.Gate.NextTransition.Truncate(time.Second)}
	}

	phase, state := p.state()
	if stall := p.whyStalled(); stall != nil {
		state = conditions.Stalled(stall.reason, stall.message)
		if phase != v1alpha1.PhaseDraining {
			phase = v1alpha1.PhaseStalled
		}
	}
	status.Phase = phase
	set := conditions.New(p.Context.Status.Conditions, p.Context.Generation, p.now)
	set.State(state)
	p.setPaused(set, state)
	p.setUpToDate(set)
	set.Suspended(p.Gate.Suspend)
	status.Conditions = set.List()
	return status
}

// state names what the Context is doing, leaving aside whether a person must act.
func (p *planner) state() (v1alpha1.Phase, conditions.State) {
	switch suspend := p.Gate.Suspend; {
	case p.deleting && suspend != nil:
		return v1alpha1.PhaseSuspended, conditions.Idle(suspend.Reason, "the deletion waits for the suspension to end: "+suspend.Message)
	case p.draining != "":
		return v1alpha1.PhaseDraining, conditions.Working(v1alpha1.ReasonDraining, p.draining)
	case p.deleting:
		return v1alpha1.PhaseDraining, conditions.Working(v1alpha1.ReasonDeleting, p.activityOr("removing the controller"))
	case p.stop != nil && p.podsGone:
		return v1alpha1.PhasePaused, conditions.Ready(p.stop.Reason, p.stop.Message)
	case p.stop != nil:
		return v1alpha1.PhaseStopping, conditions.Working(v1alpha1.ReasonStopping, p.activityOr("scaling the controller to zero"))
	case p.handsOff() && p.health().ready:
		return v1alpha1.PhaseSuspended, conditions.Ready(suspend.Reason, suspend.Message)
	case p.handsOff():
		return v1alpha1.PhaseSuspended, conditions.Idle(suspend.Reason, suspend.Message+"; "+p.health().trouble)
	case p.Record == nil:
		why := cmp.Or(p.pending, p.choice.obstacle, classNotReady(p.Context.Name))
		return v1alpha1.PhasePending, conditions.Working(why.reason, why.message)
	case p.activity != nil:
		return v1alpha1.PhaseProgressing, conditions.Working(p.activity.reason, p.activity.message)
	}
	return p.runningState()
}

func (p *planner) runningState() (v1alpha1.Phase, conditions.State) {
	h := p.health()
	behind := cmp.Or(p.pending, p.choice.obstacle)
	switch {
	case !h.ready && (p.trial() != nil && !p.trial().Ready || p.wasStarting()):
		return v1alpha1.PhaseProgressing, conditions.Working(p.swapReason(), h.trouble)
	case !h.ready:
		return v1alpha1.PhaseProgressing, conditions.Working(v1alpha1.ReasonNotReady, h.trouble)
	case p.choice.editPending && behind != nil && behind.reason == v1alpha1.ReasonWaitingForClass:
		// Whoever waits for Ready after a pin must not be answered by the old version.
		return v1alpha1.PhaseProgressing, conditions.Working(behind.reason, behind.message)
	}
	return v1alpha1.PhaseRunning, conditions.Ready(v1alpha1.ReasonRunning, fmt.Sprintf("version %s is running", p.Record.Revision.Version))
}

// wasStarting reports whether the Context comes from a stop or a start, rather than from running.
func (p *planner) wasStarting() bool {
	return p.publishedPaused() || slices.ContainsFunc(p.Context.Status.Conditions, func(condition metav1.Condition) bool {
		return condition.Type == v1alpha1.ConditionReady && slices.Contains(
			[]string{v1alpha1.ReasonStarting, v1alpha1.ReasonStopping, v1alpha1.ReasonWaitingForStart}, condition.Reason)
	})
}

func (p *planner) activityOr(otherwise string) string {
	if p.activity != nil {
		return p.activity.message
	}
	return otherwise
}

// whyStalled gives the first thing that a person must mend. What is wrong with a version does not
// stall a Context that is not meant to run.
func (p *planner) whyStalled() *obstacle {
	if p.stall != nil {
		return p.stall
	}
	if p.deleting {
		return nil
	}
	if p.stop != nil && (p.stop.Reason == v1alpha1.ReasonNamespaceNotSelected || p.stop.Reason == v1alpha1.ReasonInvalidClass) {
		return stalled(p.stop.Reason, p.stop.Message)
	}
	if cause := cmp.Or(p.Gate.BrokenWindow, p.Gate.Problem, p.MarkerProblem); cause != nil {
		return fromCause(cause)
	}
	if p.stop != nil || p.handsOff() {
		return nil
	}
	if failure := p.failedTrial(); failure != nil {
		return failedObstacle(*failure)
	}
	// A rollback is reported once it is through, so that Stalled and the running version agree.
	if trial := p.trial(); trial != nil && trial.Cause == record.CauseRollback {
		return nil
	}
	for _, why := range []*obstacle{p.pending, p.choice.obstacle} {
		if why != nil && why.stalls {
			return why
		}
	}
	return p.overdue()
}

func fromCause(cause *gate.Cause) *obstacle { return stalled(cause.Reason, cause.Message) }

func (p *planner) failedTrial() *record.Failure {
	if trial := p.trial(); trial == nil || !trial.Failed || len(p.Record.Failures) == 0 {
		return nil
	}
	return &p.Record.Failures[len(p.Record.Failures)-1]
}

// overdue stalls a trusted revision that has not been ready for as long as a new one may take.
func (p *planner) overdue() *obstacle {
	h := p.health()
	if p.Record == nil || p.trial() != nil || h.ready || p.activity != nil {
		return nil
	}
	limit := policy.Deadline(p.Class)
	if deadline := p.unreadySince().Add(limit); p.now.Before(deadline) {
		p.wakeAt(deadline)
		return nil
	}
	return stalled(v1alpha1.ReasonProgressDeadlineExceeded, fmt.Sprintf("the controller has not been ready for %s: %s", limit, h.trouble))
}

func (p *planner) setPaused(set *conditions.Set, state conditions.State) {
	switch {
	case p.stop != nil && p.podsGone:
		set.Put(v1alpha1.ConditionPaused, true, p.stop.Reason, p.stop.Message)
	case p.stop != nil && state.Reason == v1alpha1.ReasonStopping:
		set.Put(v1alpha1.ConditionPaused, false, state.Reason, p.stop.Message+"; "+state.Message)
	case p.stop != nil || p.deleting:
		set.Put(v1alpha1.ConditionPaused, false, state.Reason, state.Message)
	case p.handsOff():
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonSuspended, "nothing asks for a stop, and Stagger starts nothing while suspended")
	default:
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonRunning, "nothing asks for a stop")
	}
}

func (p *planner) setUpToDate(set *conditions.Set) {
	behind := cmp.Or(p.pending, p.choice.obstacle)
	switch trial := p.trial(); {
	case behind != nil:
		set.Put(v1alpha1.ConditionUpToDate, false, behind.reason, behind.message)
	case p.Record == nil:
		set.Put(v1alpha1.ConditionUpToDate, false, v1alpha1.ReasonStarting, "nothing is applied yet")
	case trial != nil && !trial.Ready:
		set.Put(v1alpha1.ConditionUpToDate, false, p.swapReason(), fmt.Sprintf("version %s has not become ready yet", p.Record.Revision.Version))
	default:
		set.Put(v1alpha1.ConditionUpToDate, true, v1alpha1.ReasonUpToDate, fmt.Sprintf("version %s is the one to run", p.Record.Revision.Version))
	}
}

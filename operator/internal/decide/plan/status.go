package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func (p *planner) status(found findings) v1alpha1.ContextStatus {
	status := v1alpha1.ContextStatus{
		ObservedGeneration:   p.Context.Generation,
		TargetVersion:        p.choice.target,
		ControllerNamespace:  cmp.Or(p.ControllerNamespace, p.Context.Status.ControllerNamespace),
		NextTransitionType:   p.Gate.NextTransitionType,
		Restrictions:         p.Gate.Restrictions,
		Ignored:              slices.Concat(p.choice.ignored, p.Gate.Ignored),
		Windows:              p.Gate.Windows,
		Notes:                slices.Concat(policy.Notes(p.choice.ignored), p.Gate.Notes, p.objectNotes()),
		LastHandledReconcile: cmp.Or(p.reconcileToken(), p.Context.Status.LastHandledReconcile),
	}
	if p.Record != nil {
		status.CurrentVersion, status.Checks = p.Record.ReadyVersion, p.Record.Checks
		if len(found.checks) > 0 {
			status.Checks = found.checks.Statuses()
		}
		if good := p.Record.LastKnownGood; good != nil {
			status.LastKnownGood = &v1alpha1.RevisionStatus{Version: good.Version, Settings: good.Settings}
		}
	} else if len(p.workloads) > 0 {
		// The record is lost, and will be rebuilt from these.
		status.CurrentVersion, status.LastKnownGood = p.Context.Status.CurrentVersion, p.Context.Status.LastKnownGood
	}
	if p.choice.resolver != nil && policy.TenantMay(p.Class, v1alpha1.PermissionPin) && !p.choice.request.ByOverride {
		status.AvailableVersions = p.choice.resolver.Available()
	}
	if len(policy.Rollout(p.Class).Waves) > 0 {
		status.Wave = p.choice.wave.Name
	}
	if !p.Gate.NextTransition.IsZero() {
		status.NextTransition = &metav1.Time{Time: p.Gate.NextTransition.Truncate(time.Second)}
	}

	phase, state := p.state(found)
	if stall := p.whyStalled(found); stall != nil {
		state = conditions.Stalled(stall.Reason, stall.Message)
		if phase != v1alpha1.PhaseDraining {
			phase = v1alpha1.PhaseStalled
		}
	}
	status.Phase = phase
	set := conditions.New(p.Context.Status.Conditions, p.Context.Generation, p.now)
	set.State(state)
	p.setPaused(set, state, found)
	p.setUpToDate(set, found)
	set.Suspended(cmp.Or(p.Gate.Suspend, &gate.Cause{}).Message)
	status.Conditions = set.List()
	return status
}

// state names what the Context is doing, leaving aside whether a person must act.
func (p *planner) state(found findings) (v1alpha1.Phase, conditions.State) {
	switch suspend := p.Gate.Suspend; {
	case p.deleting && suspend != nil:
		return v1alpha1.PhaseSuspended, conditions.Idle(suspend.Reason, "the deletion waits for the suspension to end: "+suspend.Message)
	case found.draining != "":
		return v1alpha1.PhaseDraining, conditions.Working(v1alpha1.ReasonDraining, found.draining)
	case p.deleting:
		return v1alpha1.PhaseDraining, conditions.Working(v1alpha1.ReasonDeleting, found.activityOr("removing the controller"))
	case p.stopped() && found.podsGone:
		return v1alpha1.PhasePaused, conditions.Ready(p.run.cause.Reason, p.run.cause.Message)
	case p.stopped():
		return v1alpha1.PhaseStopping, conditions.Working(v1alpha1.ReasonStopping, found.activityOr("scaling the controller to zero"))
	case p.handsOff() && p.health().ready:
		return v1alpha1.PhaseSuspended, conditions.Ready(suspend.Reason, suspend.Message)
	case p.handsOff():
		return v1alpha1.PhaseSuspended, conditions.Idle(suspend.Reason, suspend.Message+"; "+p.health().trouble)
	case p.Record == nil:
		why := cmp.Or(found.pending, p.choice.obstacle, version.ClassNotReady(p.Context.Name))
		return v1alpha1.PhasePending, conditions.Working(why.Reason, why.Message)
	case found.activity != nil:
		return v1alpha1.PhaseProgressing, conditions.Working(found.activity.Reason, found.activity.Message)
	}
	return p.runningState(found)
}

func (p *planner) runningState(found findings) (v1alpha1.Phase, conditions.State) {
	h := p.health()
	behind := cmp.Or(found.pending, p.choice.obstacle)
	switch {
	case !h.ready && (p.attempt().NotYetReady() || p.wasStarting()):
		return v1alpha1.PhaseProgressing, conditions.Working(p.swapReason(), h.trouble)
	case !h.ready:
		return v1alpha1.PhaseProgressing, conditions.Working(v1alpha1.ReasonNotReady, h.trouble)
	case p.choice.editPending && behind != nil && behind.Reason == v1alpha1.ReasonWaitingForClass:
		// Whoever waits for Ready after a pin must not be answered by the old version.
		return v1alpha1.PhaseProgressing, conditions.Working(behind.Reason, behind.Message)
	}
	message := fmt.Sprintf("version %s is running", p.Record.Revision.Version)
	if i := slices.IndexFunc(p.workloads, p.leftAtZero); i >= 0 {
		message = fmt.Sprintf("version %s is applied, and field manager %q, which may set its replicas, has scaled %s to zero",
			p.Record.Revision.Version, p.workloads[i].live.Scale.ScaledBy, p.workloads[i].Ref)
	}
	return v1alpha1.PhaseRunning, conditions.Ready(v1alpha1.ReasonRunning, message)
}

// wasStarting reports whether the Context comes from a stop or a start, rather than from running.
func (p *planner) wasStarting() bool {
	return p.publishedPaused() || slices.ContainsFunc(p.Context.Status.Conditions, func(condition metav1.Condition) bool {
		return condition.Type == v1alpha1.ConditionReady && slices.Contains(
			[]string{v1alpha1.ReasonStarting, v1alpha1.ReasonStopping, v1alpha1.ReasonWaitingForStart}, condition.Reason)
	})
}

func (f findings) activityOr(otherwise string) string {
	if f.activity != nil {
		return f.activity.Message
	}
	return otherwise
}

// whyStalled gives the first thing that a person must mend. What is wrong with a version does not
// stall a Context that is not meant to run.
func (p *planner) whyStalled(found findings) *conditions.Obstacle {
	if found.stall != nil {
		return found.stall
	}
	if p.deleting {
		return nil
	}
	if p.stopped() && (p.run.cause.Reason == v1alpha1.ReasonNamespaceNotSelected || p.run.cause.Reason == v1alpha1.ReasonInvalidClass) {
		return conditions.Stall(p.run.cause.Reason, p.run.cause.Message)
	}
	if cause := cmp.Or(p.Gate.BrokenWindow, p.Gate.Problem, p.MarkerProblem); cause != nil {
		return fromCause(cause)
	}
	if p.stopped() || p.handsOff() {
		return nil
	}
	if failure := p.failedAttempt(); failure != nil {
		return version.ObstacleOf(*failure)
	}
	// A rollback is reported once it is through, so that Stalled and the running version agree.
	if attempt := p.attempt(); attempt != nil && attempt.Cause == record.CauseRollback {
		return nil
	}
	for _, why := range []*conditions.Obstacle{found.pending, p.choice.obstacle} {
		if why != nil && why.Stalls {
			return why
		}
	}
	return found.overdue
}

func fromCause(cause *gate.Cause) *conditions.Obstacle {
	return conditions.Stall(cause.Reason, cause.Message)
}

func (p *planner) setPaused(set *conditions.Set, state conditions.State, found findings) {
	switch {
	case p.stopped() && found.podsGone:
		set.Put(v1alpha1.ConditionPaused, true, p.run.cause.Reason, p.run.cause.Message)
	case p.stopped() && state.Reason == v1alpha1.ReasonStopping:
		set.Put(v1alpha1.ConditionPaused, false, state.Reason, p.run.cause.Message+"; "+state.Message)
	case p.stopped() || p.deleting:
		set.Put(v1alpha1.ConditionPaused, false, state.Reason, state.Message)
	case p.handsOff():
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonSuspended, "nothing asks for a stop, and Stagger starts nothing while suspended")
	default:
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonRunning, "nothing asks for a stop")
	}
}

func (p *planner) setUpToDate(set *conditions.Set, found findings) {
	behind := cmp.Or(found.pending, p.choice.obstacle)
	switch {
	case behind != nil:
		set.Put(v1alpha1.ConditionUpToDate, false, behind.Reason, behind.Message)
	case p.Record == nil:
		set.Put(v1alpha1.ConditionUpToDate, false, v1alpha1.ReasonStarting, "nothing is applied yet")
	case p.attempt().NotYetReady():
		set.Put(v1alpha1.ConditionUpToDate, false, p.swapReason(), fmt.Sprintf("version %s has not become ready yet", p.Record.Revision.Version))
	default:
		set.Put(v1alpha1.ConditionUpToDate, true, v1alpha1.ReasonUpToDate, fmt.Sprintf("version %s is the one to run", p.Record.Revision.Version))
	}
}

// objectNotes reports recorded objects that Stagger cannot see or cannot get rid of.
func (p *planner) objectNotes() (notes []string) {
	if p.Record == nil {
		return nil
	}
	var unwatched, lingering []string
	for _, object := range p.Record.Objects {
		if p.Unwatched[object.Key()] {
			unwatched = append(unwatched, object.String())
		}
		if p.mayPrune(object) && object.IsCustom() && p.awaitsFinalizer(object) {
			lingering = append(lingering, object.String())
		}
	}
	if len(unwatched) > 0 {
		notes = append(notes, "changes to "+policy.Some(unwatched)+" are not repaired, because the operator cannot watch the kind; check that the cluster serves it, and that the operator may list and watch it")
	}
	if len(lingering) > 0 {
		notes = append(notes, "the version no longer has "+policy.Some(lingering)+", whose deletion waits for a finalizer; if no controller is left to clear that, remove it by hand")
	}
	return notes
}

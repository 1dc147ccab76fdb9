// Package status words the status of a Context. It is pure.
package status

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// Findings is what the planner's steps have found out.
type Findings struct {
	// Activity is what the Context waits for on its way, and Stall what a person must mend.
	Activity, Stall *conditions.Obstacle
	// Pending is why the next revision is not taken yet.
	Pending *conditions.Obstacle
	// Overdue is set if a revision that once worked has not been ready for a whole deadline.
	Overdue *conditions.Obstacle
	// Stays says why a revision that has failed cannot go back.
	Stays string
	// Draining says what a deletion waits for.
	Draining string
	Checks   checks.Results
	// PodsGone is true once a stop or a sleep is confirmed.
	PodsGone bool
	// Awake says what keeps a controller from sleeping. It is nil while that is not known.
	Awake *conditions.Obstacle
	// LastChanged names the managed object that changed last, while the controller is idle.
	LastChanged string
	Notes       []string
}

type writer struct{ *situation.Situation }

// Of gives a Context's status.
func Of(seen *situation.Situation, found Findings) v1alpha1.ContextStatus {
	s := writer{seen}
	status := v1alpha1.ContextStatus{
		ObservedGeneration:   s.Context.Generation,
		TargetVersion:        s.Choice.Target,
		ControllerNamespace:  cmp.Or(s.ControllerNamespace, s.Context.Status.ControllerNamespace),
		NextTransition:       inSeconds(s.Gate.NextTransition),
		NextTransitionType:   s.Gate.NextTransitionType,
		Restrictions:         s.Gate.Restrictions,
		Ignored:              slices.Concat(s.Choice.Ignored, s.Gate.Ignored),
		Windows:              s.Gate.Windows,
		UnlistedWindows:      s.Gate.UnlistedWindows,
		TenantMayNot:         policy.TenantMayNot(s.Class),
		Notes:                slices.Concat(s.Gate.Notes, found.Notes),
		LastHandledReconcile: cmp.Or(s.ReconcileToken(), s.Context.Status.LastHandledReconcile),
	}
	if s.Record != nil {
		status.CurrentVersion, status.Checks = s.Record.ReadyVersion, s.Record.Checks
		if len(found.Checks) > 0 {
			status.Checks = found.Checks.Statuses()
		}
		if log := s.Record.ProxyLog.Of(s.Record.Revision); log != nil {
			status.Refusals = checks.ListRefusals(log.Refused)
			if log.Problem != "" {
				status.Notes = append(status.Notes, "the proxy's log could not be read, so refusals may be missing; "+
					"change the annotation "+v1alpha1.ReconcileAnnotation+" to try again: "+log.Problem)
			}
		}
		if good := s.Record.LastKnownGood; good != nil {
			status.LastKnownGood = &v1alpha1.RevisionStatus{Version: good.Version, Settings: good.Settings}
		}
	} else if len(s.Workloads) > 0 {
		// The record is lost, and will be rebuilt from these.
		status.CurrentVersion, status.LastKnownGood = s.Context.Status.CurrentVersion, s.Context.Status.LastKnownGood
	}
	if s.Choice.Resolver != nil && policy.TenantMay(s.Class, v1alpha1.PermissionPin) && !s.Choice.Request.ByOverride {
		status.AvailableVersions = s.Choice.Resolver.Available()
	}
	if s.Choice.Request.ByOverride {
		status.VersionOverride = s.Choice.Request.Version
	}
	if len(policy.Rollout(s.Class).Waves) > 0 {
		status.Wave = s.Choice.Wave.Name
	}

	phase, state := s.state(found)
	stall := s.whyStalled(found)
	status.FailedChange = s.failedChange(stall, found.Pending, s.Choice.Obstacle)
	if stall != nil {
		state = conditions.Stalled(stall.Reason, stall.Message)
		if phase != v1alpha1.PhaseDraining {
			phase = v1alpha1.PhaseStalled
		}
	}
	status.Phase, status.Sleep = phase, s.sleepStatus(found)
	set := conditions.New(s.Context.Status.Conditions, s.Context.Generation, s.Now)
	set.State(state)
	s.setPaused(set, state, found)
	s.setSleeping(set, found)
	s.setUpToDate(set, found)
	set.Suspended(cmp.Or(s.Gate.Suspend, &conditions.Obstacle{}).Message)
	status.Conditions = set.List()
	return status
}

func (s writer) failedChange(obstacles ...*conditions.Obstacle) *v1alpha1.FailedChange {
	for _, obstacle := range obstacles {
		if obstacle != nil && obstacle.Change != "" {
			return &v1alpha1.FailedChange{
				ID:     obstacle.Change,
				Halted: s.ClassRecord != nil && s.ClassRecord.Halted(obstacle.Change),
			}
		}
	}
	return nil
}

// state names what the Context is doing, leaving aside whether a person must act.
func (s writer) state(found Findings) (v1alpha1.Phase, conditions.State) {
	switch suspend := s.Gate.Suspend; {
	case s.Deleting && suspend != nil:
		return v1alpha1.PhaseSuspended, conditions.Idle(suspend.Reason,
			"the deletion waits for the suspension to end: "+suspend.Message)
	case found.Draining != "":
		return v1alpha1.PhaseDraining, conditions.Working(v1alpha1.ReasonDraining, found.Draining)
	case s.Deleting:
		return v1alpha1.PhaseDraining, conditions.Working(v1alpha1.ReasonDeleting,
			found.activityOr("removing the controller"))
	case s.Mode.IsStopped() && found.PodsGone:
		return v1alpha1.PhasePaused, conditions.Ready(s.Stop.Reason, s.Stop.Message)
	case s.Mode.IsStopped():
		return v1alpha1.PhaseStopping, conditions.Working(v1alpha1.ReasonStopping,
			found.activityOr("scaling the controller to zero"))
	case s.Mode.IsSuspended() && (s.asleep() || s.Health().Ready):
		return v1alpha1.PhaseSuspended, conditions.Ready(suspend.Reason, suspend.Message)
	case s.Mode.IsSuspended():
		return v1alpha1.PhaseSuspended, conditions.Idle(suspend.Reason, suspend.Message+"; "+s.Health().Trouble)
	case s.Record == nil:
		why := cmp.Or(found.Pending, s.Choice.Obstacle, version.ClassNotReady(s.Context.Name))
		return v1alpha1.PhasePending, conditions.Working(why.Reason, why.Message)
	case found.Activity != nil:
		return v1alpha1.PhaseProgressing, conditions.Working(found.Activity.Reason, found.Activity.Message)
	}
	return s.runningState(found)
}

func (s writer) runningState(found Findings) (v1alpha1.Phase, conditions.State) {
	h := s.Health()
	behind := cmp.Or(found.Pending, s.Choice.Obstacle)
	editWaits := s.Choice.EditPending && behind != nil &&
		(behind.Reason == v1alpha1.ReasonWaitingForClass || behind.Reason == v1alpha1.ReasonRetrying)
	switch {
	case s.asleep() && !editWaits:
		return s.sleepingState(found)
	case s.asleep():
		return v1alpha1.PhaseProgressing, conditions.Working(behind.Reason, behind.Message)
	case !h.Ready && (s.Attempt().NotYetReady() || s.wasStarting()):
		return v1alpha1.PhaseProgressing, conditions.Working(s.SwapReason(), h.Trouble)
	case !h.Ready:
		return v1alpha1.PhaseProgressing, conditions.Working(v1alpha1.ReasonNotReady, h.Trouble)
	case editWaits:
		// Whoever waits for Ready after a pin must not be answered by the old version.
		return v1alpha1.PhaseProgressing, conditions.Working(behind.Reason, behind.Message)
	}
	message := fmt.Sprintf("version %s is running", s.Record.Revision.Version)
	if i := slices.IndexFunc(s.Workloads, s.LeftAtZero); i >= 0 {
		message = fmt.Sprintf(
			"version %s is applied, and field manager %q, which may set its replicas, has scaled %s to zero",
			s.Record.Revision.Version, s.Workloads[i].Live.Scale.ScaledBy, s.Workloads[i].Ref)
	}
	return v1alpha1.PhaseRunning, conditions.Ready(v1alpha1.ReasonRunning, message)
}

// wasStarting reports whether the Context comes from a stop or a start, rather than from running.
func (s writer) wasStarting() bool {
	return s.PublishedPaused() || s.PublishedSleeping() ||
		slices.ContainsFunc(s.Context.Status.Conditions, func(condition metav1.Condition) bool {
			return condition.Type == v1alpha1.ConditionReady && slices.Contains(
				[]string{
					v1alpha1.ReasonStarting,
					v1alpha1.ReasonStopping,
					v1alpha1.ReasonFallingAsleep,
					v1alpha1.ReasonWaitingForStart,
				}, condition.Reason)
		})
}

// whyStalled gives the first thing that a person must mend. What is wrong with a version does not
// stall a Context that is not meant to run.
func (s writer) whyStalled(found Findings) *conditions.Obstacle {
	if found.Stall != nil {
		return found.Stall
	}
	if s.Deleting {
		return nil
	}
	if s.Mode.IsStopped() && conditions.StopStalls(s.Stop.Reason) {
		return conditions.Stall(s.Stop.Reason, s.Stop.Message)
	}
	if cause := cmp.Or(s.Gate.BrokenWindow, s.Gate.Problem, s.MarkerProblem); cause != nil {
		return cause
	}
	if s.Mode.IsStopped() || s.Mode.IsSuspended() {
		return nil
	}
	if failed := s.FailedAttempt(); failed != nil {
		outcome := *failed
		if found.Stays != "" {
			outcome.Message += "; " + found.Stays
		}
		return version.ObstacleOf(outcome, s.Context.Name, s.ClassRecord)
	}
	// A rollback is reported once it is through, so that Stalled and the running version agree.
	if s.Attempt().IsRollback() && !s.asleep() {
		return nil
	}
	for _, why := range []*conditions.Obstacle{found.Pending, s.Choice.Obstacle, found.Overdue, found.Awake} {
		if why.Stalls() {
			return why
		}
	}
	return nil
}

func (s writer) setPaused(set *conditions.Set, state conditions.State, found Findings) {
	switch {
	case s.Mode.IsStopped() && found.PodsGone:
		set.Put(v1alpha1.ConditionPaused, true, s.Stop.Reason, s.Stop.Message)
	case s.Mode.IsStopped() && state.Reason == v1alpha1.ReasonStopping:
		set.Put(v1alpha1.ConditionPaused, false, state.Reason, s.Stop.Message+"; "+state.Message)
	case s.Mode.IsStopped() || s.Deleting:
		set.Put(v1alpha1.ConditionPaused, false, state.Reason, state.Message)
	case s.Mode.IsSuspended():
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonSuspended,
			"nothing asks for a stop, and Stagger starts nothing while suspended")
	default:
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonRunning, "nothing asks for a stop")
	}
}

func (s writer) setUpToDate(set *conditions.Set, found Findings) {
	behind := cmp.Or(found.Pending, s.Choice.Obstacle)
	switch {
	case behind != nil:
		set.Put(v1alpha1.ConditionUpToDate, false, behind.Reason, behind.Message)
	case s.Record == nil:
		set.Put(v1alpha1.ConditionUpToDate, false, v1alpha1.ReasonStarting, "nothing is applied yet")
	case s.Untried():
		set.Put(v1alpha1.ConditionUpToDate, true, v1alpha1.ReasonUpToDate,
			fmt.Sprintf("version %s is applied, and starts at the next wake-up", s.Record.Revision.Version))
	case s.Attempt().NotYetReady():
		set.Put(v1alpha1.ConditionUpToDate, false, s.SwapReason(),
			fmt.Sprintf("version %s has not become ready yet", s.Record.Revision.Version))
	default:
		set.Put(v1alpha1.ConditionUpToDate, true, v1alpha1.ReasonUpToDate,
			fmt.Sprintf("version %s is the one to run", s.Record.Revision.Version))
	}
}

func (f Findings) activityOr(otherwise string) string {
	if f.Activity != nil {
		return f.Activity.Message
	}
	return otherwise
}

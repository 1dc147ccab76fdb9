package plan

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// admission lets one change begin its attempt. Only admit makes one, and begin needs one.
type admission struct {
	option situation.Option
	// attempt has the upgrade slot that the swap uses, its kind of soak, and what the checks have noted.
	attempt record.Attempt
}

// gates are asked in order about each change that would restart a controller, if its author is one of theirs.
var gates = []struct {
	of   []record.Author
	wait func(*planner, situation.Option) findings
}{
	{people, (*planner).awaitWritable},
	{admins, (*planner).awaitRelease},
	{people, (*planner).awaitCarriedChanges},
	{tenants, (*planner).awaitVerdict},
	{admins, (*planner).awaitOtherChanges},
	{people, (*planner).awaitUpgradeWindows},
	{people, (*planner).awaitSharedWorkloads},
	{people, (*planner).awaitSharedTrial},
	{people, (*planner).awaitSuccessor},
	{admins, (*planner).awaitCanary},
	{admins, (*planner).awaitSlot},
}

// Stagger's own changes pass every gate: a first start has nothing to stop, and a rollback ends a failure.
var (
	tenants = []record.Author{record.Tenant}
	admins  = []record.Author{record.Admin}
	people  = []record.Author{record.Tenant, record.Admin}
)

// admit is the one gate of all changes. It gives an admission, or else what to do first or why the change is pending.
func (p *planner) admit(o situation.Option) (*admission, findings) {
	admitted := &admission{option: o, attempt: record.Attempt{FirstSoak: p.needsFirstSoak(o)}}
	var found findings
	switch {
	case o.By() == record.Stagger:
		admitted.attempt.Slot = p.heldSlot()
		return admitted, found
	case p.leavesUnreadyRevision(o):
		admitted.attempt.Slot = p.heldSlot()
		fallthrough
	case o.Forced && (p.WasStopped() || p.Mode == situation.Asleep):
		// Neither stops a controller that works, and what is excluded must not start again.
		if wait := p.awaitWritable(o); wait.holds() {
			return nil, wait
		}
		if wait := p.awaitSharedTrial(o); wait.holds() {
			return nil, wait
		}
	default:
		for _, gate := range gates {
			if !slices.Contains(gate.of, o.By()) {
				continue
			}
			found = found.and(gate.wait(p, o))
			if found.holds() {
				return nil, found
			}
		}
		if o.By() == record.Admin {
			admitted.attempt.Slot = p.slot()
		}
	}
	if wait := p.prepareChecks(&admitted.attempt); wait.holds() {
		return nil, found.and(wait)
	}
	return admitted, findings{}
}

// leavesUnreadyRevision reports whether a change goes back from a revision that has never been ready.
func (p *planner) leavesUnreadyRevision(o situation.Option) bool {
	good := p.Record.LastKnownGood
	return p.Attempt().NotYetReady() && good != nil && o.Revision.Equal(*good) && !o.Revision.Equal(p.Record.Revision)
}

func waitFor(reason, message string) findings {
	return findings{pending: conditions.Waiting(reason, message)}
}

// awaitWritable says why the Context takes no revision at all now.
func (p *planner) awaitWritable(o situation.Option) findings {
	applies := func(obstacle *conditions.Obstacle) bool { return obstacle != nil && (obstacle.ByAdmin || !o.Forced) }
	switch {
	case p.Stop != nil:
		return waitFor(p.Stop.Reason, "the change is applied when the Context runs again")
	case applies(p.Gate.Suspend):
		return waitFor(p.Gate.Suspend.Reason, "the change is applied when the suspension ends")
	case applies(p.Gate.BrokenWindow):
		return waitFor(p.Gate.BrokenWindow.Reason, "the change is applied when the windows can be read")
	}
	return findings{pending: p.Unadopted}
}

// awaitRelease is for a scoped change. A version or settings is an option only once it has reached the wave.
func (p *planner) awaitRelease(o situation.Option) findings {
	if !o.Kind.IsScoped() {
		return findings{}
	}
	return findings{pending: p.Choice.Resolver.NotReleased(o.Change)}
}

// awaitCarriedChanges keeps a scoped change from slipping past its own rollout inside another change.
func (p *planner) awaitCarriedChanges(o situation.Option) findings {
	for _, change := range o.Carries {
		if o.Forced || p.ClassRecord.ScopedRelease(change.ID) == nil {
			continue
		}
		if obstacle := p.Choice.Resolver.NotReleased(change); obstacle != nil {
			obstacle.Message = fmt.Sprintf("%s would bring another change with it: %s", o.Change, obstacle.Message)
			wait := findings{pending: obstacle, skip: "waiting for another change"}
			// A rebuilt record has no option for that change, and its wave would be passed over.
			if p.Record.Rebuilding() && !p.ClassRecord.Halted(change.ID) {
				wait.wants = []record.Change{change}
			}
			return wait
		}
		// On a revision that has failed, the carried change may never get its try, and this one may be the cure.
		if !p.Record.Rebuilding() && !p.Attempt().HasFailed() && p.Choice.Resolver.Failed(change.ID, "") == nil {
			return waitFor(v1alpha1.ReasonSwapping, fmt.Sprintf("%s waits until %s has been tried", o.Change, change))
		}
	}
	return findings{}
}

// awaitVerdict lets a Secret give an admin's change one new deadline, since it may be the cure. If it
// could do so again and again, a version that is never ready would never be rolled back.
func (p *planner) awaitVerdict(o situation.Option) findings {
	attempt := p.Attempt()
	if attempt == nil || attempt.State != record.Starting || attempt.Change.By() != record.Admin {
		return findings{}
	}
	if !isSecret(o.Change) || !record.HasID(attempt.Earlier, o.ID) {
		return findings{}
	}
	return waitFor(p.SwapReason(), "the changed Secret waits for the swap that is under way")
}

// awaitOtherChanges keeps a change from hiding what another has done, or from being blamed for it.
func (p *planner) awaitOtherChanges(o situation.Option) findings {
	attempt, busy := p.Attempt(), findings{}
	if attempt != nil && attempt.Change.By() == record.Tenant {
		busy.skip = "busy with its own edit"
	}
	outcome := p.Record.Outcomes.Of(o.ID)
	starting := attempt != nil && attempt.State == record.Starting && !p.Untried()
	switch {
	case o.Forced:
	case outcome != nil && outcome.Blame == record.BlameCluster && attempt != nil:
		return findings{pending: version.ObstacleOf(*outcome, p.Class.Name, p.ClassRecord)}
	case !attempt.HasFailed() && !p.Untried() && p.failedTogether(o.ID, attempt.Changes()):
		const why = "this change and the one under way have failed together, so they are tried one at a time"
		return waitFor(v1alpha1.ReasonSwapping, why).and(busy)
	case starting && (attempt.IsRollback() || attempt.Change.By() == record.Tenant):
		return waitFor(p.SwapReason(), "the class's change waits for the swap that is under way").and(busy)
	case p.Record.Outcomes.AwaitCheck() && !attempt.HasFailed():
		return waitFor(v1alpha1.ReasonWaitingForChecks,
			"the class's change waits until it is known whether the rollback has cured what a check found")
	}
	return findings{}
}

// failedTogether reports whether a change has failed in one attempt with any of the others.
func (p *planner) failedTogether(id string, others []record.Change) bool {
	return slices.ContainsFunc(p.Record.Outcomes, func(outcome record.Outcome) bool {
		ids := append(slices.Clip(outcome.Together), outcome.ID)
		return !outcome.Retried && slices.Contains(ids, id) && slices.ContainsFunc(ids, func(other string) bool {
			return other != id && record.HasID(others, other)
		})
	})
}

func (p *planner) awaitUpgradeWindows(o situation.Option) findings {
	closed := p.Gate.UpgradesClosed(o.By() == record.Admin && (!o.Forced || o.ReplacesPin))
	if closed == nil {
		return findings{}
	}
	return waitFor(closed.Reason, closed.Message).and(findings{skip: "outside its upgrade window"})
}

func (p *planner) awaitSharedWorkloads(situation.Option) findings {
	if p.ClassRecord.Shared.NotReady == "" {
		return findings{}
	}
	return waitFor(v1alpha1.ReasonWaitingForShared,
		"waiting for the shared workloads of class "+p.Class.Name+" to become ready")
}

func (p *planner) awaitSharedTrial(o situation.Option) findings {
	if p.ClassRecord.Shared.Withholds(p.Record.Revision.Subjects(), o.Revision.Subjects()) {
		return findings{pending: version.SharedOnTrial(p.Class.Name)}
	}
	return findings{}
}

func (p *planner) awaitSuccessor(situation.Option) findings { return p.keepWorkingPods() }

func (p *planner) awaitSlot(o situation.Option) findings {
	switch {
	case policy.Rollout(p.Class).Hold:
		return waitFor(v1alpha1.ReasonRolloutHeld, "an admin has put the rollout of class "+p.Class.Name+" on hold")
	case p.slot() != 0:
		return findings{}
	}
	wait := waitFor(v1alpha1.ReasonWaitingForSlot,
		o.String()+" waits for its turn under the class's maxConcurrent")
	return wait.and(findings{wantsSlot: true, nearlyThere: !p.ClassRecord.SlotsFull})
}

package plan

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// frozen says why the Context takes no revision at all now.
func (p *planner) frozen(o situation.Option) *conditions.Obstacle {
	if p.Stopped() {
		return conditions.Waiting(p.Run.Cause.Reason, "the change is applied when the Context runs again")
	}
	if cause := p.Gate.Suspend; cause != nil && (cause.ByAdmin || !o.Forced) {
		return conditions.Waiting(cause.Reason, "the change is applied when the suspension ends")
	}
	if cause := p.Gate.BrokenWindow; cause != nil && (cause.ByAdmin || !o.Forced) {
		return conditions.Waiting(cause.Reason, "the change is applied when the windows can be read")
	}
	return nil
}

// admit applies upgrade windows and the rollout's limits. It gives the upgrade slot that the swap
// uses, if any, or findings that say why the swap is pending.
func (p *planner) admit(o situation.Option) (slot int64, _ findings) {
	wait := func(reason, message string) findings { return findings{pending: conditions.Waiting(reason, message)} }
	attempt, good := p.Attempt(), p.Record.LastKnownGood
	if attempt.NotYetReady() && good != nil && o.Revision.Equal(*good) {
		return attempt.Slot, findings{} // going back from a revision that does not run never waits
	}
	underWay := attempt != nil && !p.Untried() && attempt.State == record.Starting && (attempt.Cause == record.CauseTenant || attempt.Cause == record.CauseRollback)
	switch {
	case o.Cause != record.CauseClass || o.Forced:
	case underWay:
		return 0, wait(p.SwapReason(), "the class's change waits for the swap that is under way").and(findings{behindOwnSwap: true})
	case p.Record.PendingBlame != nil:
		return 0, wait(v1alpha1.ReasonWaitingForChecks, "the class's change waits until it is known whether the rollback has cured what a check found")
	}
	// What is excluded must not start again, and with nothing running there is no swap to hold back.
	if o.Forced && (p.WasStopped() || p.Asleep()) {
		return 0, findings{}
	}
	if cause := p.Gate.ImposedUpgradesClosed; cause != nil {
		return 0, wait(cause.Reason, cause.Message)
	}
	if cause := p.Gate.OwnUpgradesClosed; cause != nil && o.Cause == record.CauseClass && (!o.Forced || o.ReplacesPin) {
		return 0, wait(cause.Reason, cause.Message)
	}
	if why := p.ClassRecord.Shared.NotReady; why != "" {
		return 0, wait(v1alpha1.ReasonWaitingForShared, "waiting for the shared workloads of class "+p.Class.Name+" to become ready")
	}
	switch {
	case o.Cause != record.CauseClass:
		return 0, findings{}
	case policy.Rollout(p.Class).Hold:
		return 0, wait(v1alpha1.ReasonRolloutHeld, "an admin has put the rollout of class "+p.Class.Name+" on hold")
	case p.slot() != 0:
		return p.slot(), findings{}
	}
	message := p.ClassRecord.Describe(p.subjectOf(o.Revision)) + " waits for its turn under the class's maxConcurrent"
	if p.isUnreleased(o) {
		message = "an admin's change of the class or the namespace waits for earlier waves to run it, and for its turn under the class's maxConcurrent"
	}
	return 0, wait(v1alpha1.ReasonWaitingForSlot, message).and(findings{wantsSlot: true})
}

// slot gives the upgrade slot that the class holds for this Context, unless it was given back.
func (p *planner) slot() int64 {
	if p.ClassRecord == nil || p.Record == nil {
		return 0
	}
	if slot := p.ClassRecord.Slots[p.Context.Namespace]; slot != p.Record.SlotReleased {
		return slot
	}
	return 0
}

func (p *planner) hasUnusedSlot() bool {
	attempt := p.Attempt()
	return p.slot() != 0 && (attempt == nil || attempt.Slot != p.slot())
}

package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// member is the Context's report to its class.
func (p *planner) member(found findings) rollout.Member {
	member := rollout.MemberOf(p.Context.Namespace, p.Record)
	member.Wave, member.Request, member.Needs = p.Choice.Wave.Name, p.Choice.Request, slices.Concat(p.Choice.Needs, found.needs)
	member.SkipReason, member.Blocked, member.WantsSlot = p.skipReason(found), found.blocked, found.wantsSlot
	member.Unreleased = member.Unreleased || found.unreleased
	if p.Choice.Resolver != nil {
		member.FailedSubjects = p.Choice.Resolver.FailedSubjects()
	}
	return member
}

// skipReason says why the rollout should neither wait for this Context nor trust it.
func (p *planner) skipReason(found findings) string {
	switch {
	case p.Deleting:
		return "being deleted"
	case p.Stopped():
		return "stopped"
	case p.Gate.Suspend != nil:
		return "suspended"
	case p.Gate.BrokenWindow != nil:
		return "held by an unreadable window"
	case p.Attempt() != nil && slices.ContainsFunc(p.Workloads, p.LeftAtZero):
		return "scaled to zero by somebody else"
	case found.pending != nil && p.upgradesClosed(found.pending.Reason):
		return "outside its upgrade window"
	case found.behindOwnSwap && p.Attempt().Cause == record.CauseTenant:
		return "busy with its own edit"
	case found.stall != nil || (p.Record == nil && p.Choice.Obstacle != nil && p.Choice.Obstacle.Stalls()):
		return "stalled"
	case p.Choice.EditPending && p.Choice.Request != p.Record.Request && found.pending != nil && found.pending.Stalls():
		return "stalled on its own edit"
	}
	return ""
}

func (p *planner) upgradesClosed(reason string) bool {
	imposed, own := p.Gate.ImposedUpgradesClosed, p.Gate.OwnUpgradesClosed
	return (imposed != nil && imposed.Reason == reason) || (own != nil && own.Reason == reason)
}

// WhileFailing is for a Context whose passes have ended in errors for a while. It gives a report
// that lets the rollout go on without it, and the record to save first if that must give back a slot.
func WhileFailing(observed situation.Observed, now time.Time) (rollout.Member, *record.Context) {
	p := newPlanner(observed, now)
	member := p.member(findings{})
	member.SkipReason = "failing"
	if !p.hasUnusedSlot() {
		return member, nil
	}
	next := p.Record.Clone()
	next.SlotReleased, member.SlotReleased = p.slot(), p.slot()
	return member, next
}

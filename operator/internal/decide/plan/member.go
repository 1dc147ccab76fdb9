package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// member is the Context's report to its class.
func (p *planner) member(found findings) rollout.Member {
	member := rollout.MemberOf(p.Context.Namespace, p.Record)
	member.Wave, member.Request, member.Needs = p.Choice.Wave.Name, p.Choice.Request,
		slices.Concat(p.Choice.Needs, found.needs)
	member.SkipReason, member.Blocked, member.WantsSlot = p.skipReason(found), found.blocked, found.wantsSlot
	member.Wants, member.Examines, member.FirstSoakOf = found.wants, found.examines, found.firstSoakOf
	if open := found.checks.First(v1alpha1.CheckInconclusive); open != nil {
		member.Inconclusive = open.Explain()
	}
	if p.Choice.Resolver != nil {
		member.Upcoming = p.upcoming()
		member.FailedChanges = p.Choice.Resolver.FailedChanges()
	}
	return member
}

// skipReason says why the rollout should neither wait for this Context nor trust it.
func (p *planner) skipReason(found findings) string {
	switch {
	case p.Deleting:
		return "being deleted"
	case p.Failing && len(p.Facts.Deferred) > 0:
		return "failing"
	case p.Mode.IsStopped():
		return "stopped"
	case p.Gate.Suspend != nil:
		return "suspended"
	case p.Gate.BrokenWindow != nil:
		return "held by an unreadable window"
	case p.Attempt() != nil && slices.ContainsFunc(p.Workloads, p.LeftAtZero):
		return "scaled to zero by somebody else"
	case p.FailedAttempt() != nil && p.FailedAttempt().Blame == record.BlameCluster:
		return "held up by the cluster"
	case found.skip != "":
		return found.skip
	case found.stall != nil || (p.Record == nil && p.Choice.Obstacle.Stalls()):
		return "stalled"
	case p.Choice.EditPending && p.Choice.Request != p.Record.Request && found.pending.Stalls():
		return "stalled on its own edit"
	}
	return ""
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

package plan

import (
	"reflect"

	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// keepBooks brings the parts of the record up to date that no other step had a reason to write.
func (p *planner) keepBooks() Action {
	if p.Record == nil {
		return nil
	}
	unused := p.hasUnusedGrant()
	unnoted := p.choice.settled && !p.Orphan && (p.Record.Spec != p.choice.spec || p.Record.Request != p.choice.request)
	manages := p.Class != nil && len(p.Class.Spec.Manages)+len(p.Record.ClassManages) > 0 && !reflect.DeepEqual(p.Class.Spec.Manages, p.Record.ClassManages)
	if !unused && !unnoted && !manages {
		return nil
	}
	return p.save(nil, func(next *record.Context) {
		if unused {
			next.GrantDone = p.grant()
		}
		if unnoted {
			p.honour(next)
		}
		if manages {
			next.ClassManages = p.Class.Spec.Manages
		}
	})
}

// member is the Context's report to its class.
func (p *planner) member() rollout.Member {
	member := rollout.MemberOf(p.Context.Namespace, p.Record)
	member.Wave, member.Request, member.Needs = p.choice.wave.Name, p.choice.request, p.choice.needs
	member.Excuse, member.Blocked, member.WantsSlot = p.excuse(), p.blocked, p.wantsSlot
	return member
}

// excuse says why the rollout should neither wait for this Context nor trust it.
func (p *planner) excuse() string {
	switch {
	case p.deleting:
		return "being deleted"
	case p.stop != nil:
		return "stopped"
	case p.Gate.Suspend != nil:
		return "suspended"
	case p.Gate.BrokenWindow != nil:
		return "held by an unreadable window"
	case p.pending != nil && p.upgradesClosed(p.pending.reason):
		return "outside its upgrade window"
	case p.behindOwnSwap && p.trial().Cause == record.CauseTenant:
		return "busy with its own edit"
	case p.stall != nil || (p.Record == nil && p.choice.obstacle != nil && p.choice.obstacle.stalls):
		return "stalled"
	case p.choice.editPending && p.choice.request != p.Record.Request && p.pending != nil && p.pending.stalls:
		return "stalled on its own edit"
	}
	return ""
}

func (p *planner) upgradesClosed(reason string) bool {
	imposed, own := p.Gate.ImposedUpgradesClosed, p.Gate.OwnUpgradesClosed
	return (imposed != nil && imposed.Reason == reason) || (own != nil && own.Reason == reason)
}

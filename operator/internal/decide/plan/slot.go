package plan

import (
	"cmp"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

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

// heldSlot gives the one that the attempt under way uses, if any.
func (p *planner) heldSlot() int64 {
	if attempt := p.Attempt(); attempt != nil {
		return attempt.Slot
	}
	return 0
}

func (p *planner) hasUnusedSlot() bool { return p.slot() != 0 && p.slot() != p.heldSlot() }

func releaseSlot(next *record.Context) {
	next.SlotReleased, next.Attempt.Slot = cmp.Or(next.Attempt.Slot, next.SlotReleased), 0
}

package rollout

import (
	"maps"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// assignSlots takes back the upgrade slots that are done with, and gives out free ones, earlier waves first.
func (d *decider) assignSlots(valid bool) {
	slots := d.next.Slots
	if slots == nil {
		slots = map[string]int64{}
	}
	present := make(map[string]bool, len(d.Members))
	for _, member := range d.Members {
		// A Context that was deleted and made anew has no record in which to give a slot back.
		present[member.Namespace] = member.Unreported || member.Running.Version != ""
		if slot := slots[member.Namespace]; slot != 0 && slot == member.SlotReleased {
			delete(slots, member.Namespace)
		}
		// Only a class that has lost its record meets a slot newer than its last.
		if member.Slot > d.Record.LastSlot {
			slots[member.Namespace] = member.Slot
			d.next.LastSlot = max(d.next.LastSlot, member.Slot)
		}
	}
	maps.DeleteFunc(slots, func(namespace string, _ int64) bool { return !present[namespace] })

	limit := policy.MaxConcurrent(d.Class, len(d.Members))
	if valid && !policy.Rollout(d.Class).Hold && d.next.Shared.NotReady == "" {
		for _, namespace := range d.waitingForSlots() {
			if slots[namespace] == 0 && len(slots) < limit {
				// Starting from the time keeps numbers unique even after the record was lost.
				d.next.LastSlot = max(d.next.LastSlot+1, d.now.UnixMilli())
				slots[namespace] = d.next.LastSlot
			}
		}
	}
	d.next.Slots, d.next.SlotsFull = slots, len(slots) >= limit
}

// waitingForSlots lists the namespaces that ask for a slot, in the order of their waves.
func (d *decider) waitingForSlots() (namespaces []string) {
	for _, wave := range d.waves {
		for _, member := range d.Members {
			if member.Wave == wave.Name && member.WantsSlot {
				namespaces = append(namespaces, member.Namespace)
			}
		}
	}
	return namespaces
}

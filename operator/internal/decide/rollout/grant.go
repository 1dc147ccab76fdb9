package rollout

import (
	"maps"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// grant takes back the slots that are done with, and gives out free ones, earlier waves first.
func (d *decider) grant(valid bool) {
	grants := d.next.Grants
	if grants == nil {
		grants = map[string]int64{}
	}
	present := make(map[string]bool, len(d.Members))
	for _, member := range d.Members {
		present[member.Namespace] = true
		if grant := grants[member.Namespace]; grant != 0 && grant == member.GrantDone {
			delete(grants, member.Namespace)
		}
		// Only a class that has lost its record meets a grant newer than its last.
		if member.Holds > d.Record.LastGrant {
			grants[member.Namespace] = member.Holds
			d.next.LastGrant = max(d.next.LastGrant, member.Holds)
		}
	}
	maps.DeleteFunc(grants, func(namespace string, _ int64) bool { return !present[namespace] })

	limit := policy.MaxConcurrent(d.Class, len(d.Members))
	if valid && !policy.Rollout(d.Class).Hold && d.next.Shared.NotReady == "" {
		for _, wave := range d.waves {
			for _, member := range d.Members {
				if member.WantsSlot && member.Wave == wave.Name && grants[member.Namespace] == 0 && len(grants) < limit {
					// Starting from the time keeps numbers unique even after the record was lost.
					d.next.LastGrant = max(d.next.LastGrant+1, d.now.UnixMilli())
					grants[member.Namespace] = d.next.LastGrant
				}
			}
		}
	}
	d.next.Grants, d.next.Full = grants, len(grants) >= limit
}

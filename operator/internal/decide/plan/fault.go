package plan

import (
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// WhileFailing is for a Context whose passes have ended in errors for a while. It gives a report
// that lets the rollout go on without it, and the record to save first if that must give back a slot.
func WhileFailing(observed Observed, now time.Time) (rollout.Member, *record.Context) {
	p := newPlanner(observed, now)
	var next *record.Context
	if p.hasUnusedGrant() {
		next = p.Record.Clone()
		next.GrantDone, p.Record = p.grant(), next
	}
	member := p.member()
	member.Excuse = "failing"
	return member, next
}

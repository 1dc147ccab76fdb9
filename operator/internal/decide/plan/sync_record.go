package plan

import (
	"reflect"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// syncRecord brings the parts of the record up to date that no other step had a reason to write.
func (p *planner) syncRecord(findings) findings {
	// A swap whose dry run has only been put off keeps its slot for a while.
	unused := p.hasUnusedSlot() && (len(p.Facts.Deferred) == 0 || p.Failing)
	unnoted := p.Choice.Settled && !p.Orphan && (p.Record.Spec != p.Choice.Spec || p.Record.Request != p.Choice.Request)
	manages := p.Class != nil && !reflect.DeepEqual(p.Class.Spec.Manages, p.Record.ClassManages)
	if !unused && !unnoted && !manages {
		return findings{}
	}
	return p.save(nil, func(next *record.Context) {
		if unused {
			next.SlotReleased = p.slot()
		}
		if unnoted {
			p.honour(next)
		}
		if manages {
			next.ClassManages = p.Class.Spec.Manages
		}
	})
}

package contexts

import (
	"cmp"
	"context"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// report tells the class what this pass has found.
func (p *pass) report(next state.ContextReport) {
	if class := p.observed.Class; class != nil {
		next.ClassGeneration = class.Generation
	}
	if p.observed.Orphan {
		return
	}
	switch changed, urgent := p.Rollouts.SetReport(p.owner, next); {
	case urgent:
		p.Wake.WakeClass(p.owner.Class)
	case changed:
		p.Wake.WakeClassDebounced(p.owner.Class)
	}
	// When the class's record changes, the Contexts to wake are picked by their reports. If it changed
	// during this pass, that choice rested on the previous report, so this Context may have been missed.
	if p.observed.Class != nil &&
		p.ClassRecords.Load(inventory.Owner{Class: p.owner.Class}).Value != p.observed.ClassRecord {
		p.Queue.Add(p.key(), queue.PriorityNormal)
	}
}

// failingPatience is how long the rollout waits for a Context whose passes end in errors.
const failingPatience = 20 * time.Second

func (p *pass) isFailing() bool {
	return !p.memory.failingSince.IsZero() && p.Clock.Since(p.memory.failingSince) >= failingPatience
}

// releaseSlotAfterErrors keeps a Context that cannot finish a pass from holding a slot or a wave.
func (p *pass) releaseSlotAfterErrors(ctx context.Context) {
	now := p.Clock.Now()
	p.memory.failingSince = cmp.Or(p.memory.failingSince, now)
	if !p.isFailing() {
		return
	}
	p.observed.Record = p.stored.Value
	member, next := plan.WhileFailing(p.observed, now)
	if next != nil && p.save(ctx, next, nil) != nil {
		member.SlotReleased = p.stored.Value.SlotReleased // the slot stays taken until a later try
	}
	p.report(state.ContextReport{Member: member})
}

package plan

import (
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// pauseAutoscalers keeps a package's ScaledObject from scaling up what must be at zero. It comes
// after the scale-down of a stop, so that an autoscaler that cannot be written delays no stop.
func (p *planner) pauseAutoscalers(findings) findings {
	if p.Mode.NeedsNoPods() || (p.RestartPending() && p.allAtZero()) {
		if live := p.findAutoscaler(func(live *inventory.Live) bool { return !live.PausedReplicas }); live != nil {
			return do(action.PauseAutoscaler{Autoscaler: live, Paused: true})
		}
	}
	return findings{}
}

// resumeAutoscalers must come before a scale-up, which a paused ScaledObject would undo.
func (p *planner) resumeAutoscalers() findings {
	if live := p.findAutoscaler(func(live *inventory.Live) bool { return live.PausedByStagger }); live != nil {
		return do(action.PauseAutoscaler{Autoscaler: live})
	}
	return findings{}
}

func (p *planner) findAutoscaler(matches func(*inventory.Live) bool) *inventory.Live {

	for _, object := range p.Record.Objects {
		if !object.IsScaledObject() || p.Facts.Unpausable[object.Key()] {
			continue
		}
		if live := p.LiveOf(object.Key()); live != nil && p.Ownership.Covers(object, live) && matches(live) {
			return live
		}
	}
	return nil
}

package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// pauseAutoscalers keeps a package's ScaledObject from scaling up what must be at zero. It comes
// after the scale-down of a stop, so that an autoscaler that cannot be written delays no stop.
func (p *planner) pauseAutoscalers(findings) findings {
	if p.needsNoPods() {
		if live := p.findAutoscaler(func(live *inventory.Live) bool { return !live.PausedReplicas }); live != nil {
			return do(PauseAutoscaler{Autoscaler: live, Paused: true})
		}
	}
	return findings{}
}

// resumeAutoscalers must come before a scale-up, which a paused ScaledObject would undo.
func (p *planner) resumeAutoscalers() findings {
	if live := p.findAutoscaler(func(live *inventory.Live) bool { return live.PausedByStagger }); live != nil {
		return do(PauseAutoscaler{Autoscaler: live})
	}
	return findings{}
}

func (p *planner) findAutoscaler(matches func(*inventory.Live) bool) *inventory.Live {
	if p.Record == nil {
		return nil
	}
	for _, object := range p.Record.Objects {
		if !object.IsScaledObject() || p.Facts.Unpausable[object.Key()] {
			continue
		}
		if live := p.live(object.Key()); live != nil && p.ownership.Covers(object, live) && matches(live) {
			return live
		}
	}
	return nil
}

// leftAtZero reports whether somebody who may set a workload's replicas has scaled it to zero. A
// start after a stop, and a revision that has never been ready, get their pods all the same.
func (p *planner) leftAtZero(w workload) bool {
	return w.live != nil && w.atZero() && w.live.Scale.ScaledBy != "" && (w.Workload.ScalesToZero || p.replicasIgnored(w)) &&
		!w.Workload.Restart && !p.wasStopped() && !p.attempt().NotYetReady()
}

func (p *planner) replicasIgnored(w workload) bool { return slices.Contains(p.FreeReplicas, w.Key()) }

package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// start scales the workloads to their replicas.
func (p *planner) start() Action {
	if p.restartPending() {
		return nil
	}
	var idle []workload
	for _, w := range p.workloads {
		if w.live == nil || w.Prune || w.live.Terminating || (w.Fingerprint == "" && p.trial() != nil && !p.trial().Ready) {
			continue
		}
		switch replicas := w.live.Scale.Replicas; {
		case replicas == 0 && w.Workload.Replicas > 0:
			idle = append(idle, w)
		case replicas != w.Workload.Replicas && !w.Workload.Autoscaled && !p.replicasIgnored(w):
			if p.now.Before(p.NextRepair) {
				p.wakeAt(p.NextRepair)
				continue
			}
			return Scale{Workload: w.live, Replicas: w.Workload.Replicas, Fight: true}
		}
	}
	if len(idle) > 0 {
		if action, cleared := p.clearToStart(idle); !cleared {
			return action
		}
	}
	if p.Record.Stopped {
		return p.save(nil, func(next *record.Context) { next.Stopped = false })
	}
	if len(idle) == 0 {
		return nil
	}
	scale := Scale{Workload: idle[0].live, Replicas: idle[0].Workload.Replicas}
	if len(idle) == 1 {
		scale.Event = p.startEvent()
	}
	return scale
}

// clearToStart sees to what must be true before any of the workloads gets a pod.
func (p *planner) clearToStart(workloads []workload) (_ Action, cleared bool) {
	if p.Record.Stopped || p.publishedPaused() {
		if p.Facts.StartAt == nil {
			return AskToStart{}, false
		}
		if p.now.Before(*p.Facts.StartAt) {
			p.wakeAt(*p.Facts.StartAt)
			p.activity = waiting(v1alpha1.ReasonWaitingForStart, "waiting for its turn under the operator's --start-rate")
			return nil, false
		}
	}
	if action, wait := p.awaitNoPods(workloads); action != nil || wait != "" {
		if wait != "" {
			p.activity = waiting(p.swapReason(), wait)
		}
		return action, false
	}
	// Nobody may see a pod beside Paused=True.
	if p.publishedPaused() {
		return WriteStatus{Status: p.status()}, false
	}
	return nil, true
}

func (p *planner) startEvent() *Event {
	return &Event{Reason: EventStarted, Message: "Starting version " + p.Record.Revision.Version}
}

func (p *planner) replicasIgnored(w workload) bool { return slices.Contains(p.FreeReplicas, w.Key()) }

// swapReason names what the Context is doing while it is on its way up.
func (p *planner) swapReason() string {
	switch trial := p.trial(); {
	case trial == nil || trial.Ready:
		if p.restartPending() {
			return v1alpha1.ReasonSwapping
		}
		return v1alpha1.ReasonStarting
	case trial.Cause == record.CauseFirstStart:
		return v1alpha1.ReasonStarting
	case trial.Cause == record.CauseRollback:
		return v1alpha1.ReasonRollingBack
	}
	return v1alpha1.ReasonSwapping
}

package plan

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// start scales the workloads to their replicas.
func (p *planner) start() findings {
	if p.restartPending() {
		return findings{}
	}
	var found findings
	var idle []workload
	for _, w := range p.workloads {
		if w.live == nil || w.Prune || w.live.Terminating || (w.Fingerprint == "" && p.attempt().NotYetReady() && !p.Record.Rebuilding()) || p.leftAtZero(w) {
			continue
		}
		replicas := w.live.Scale.Replicas
		if replicas == w.Workload.Replicas || (replicas > 0 && (w.Workload.Autoscaled || p.replicasIgnored(w))) {
			continue
		}
		if delay, delayed := p.repairDelay(w.Key()); delayed && p.replicasRepair(w) != nil {
			found = found.and(delay)
		} else if replicas == 0 {
			idle = append(idle, w)
		} else {
			return do(Scale{Workload: w.live, Replicas: w.Workload.Replicas, Repair: p.replicasRepair(w)})
		}
	}
	if len(idle) > 0 {
		if wait, cleared := p.clearToStart(idle); !cleared {
			return found.and(wait)
		}
	}
	if resume := p.resumeAutoscalers(); resume.acts() {
		return resume
	}
	if len(idle) > 0 {
		scale := Scale{Workload: idle[0].live, Replicas: idle[0].Workload.Replicas, Repair: p.replicasRepair(idle[0])}
		if len(idle) == 1 && scale.Repair == nil {
			scale.Event = p.startEvent()
		}
		return do(scale)
	}
	if p.wasStopped() {
		return p.save(nil, func(next *record.Context) { next.RunState = record.Running })
	}
	return found
}

// replicasRepair is for a workload with the wrong replicas. It gives nil where Stagger itself had
// it at zero, so that scaling it is a plain start.
func (p *planner) replicasRepair(w workload) *repair.Repair {
	switch scale := w.live.Scale; {
	case w.atZero() && (scale.ScaledBy == "" || p.wasStopped()):
		return nil
	case scale.ScaledBy == "":
		return &repair.Repair{Ref: w.Ref}
	default:
		return &repair.Repair{Ref: w.Ref, Cause: &inventory.Interference{Manager: scale.ScaledBy, Pointer: "/spec/replicas"}}
	}
}

// clearToStart sees to what must be true before any of the workloads gets a pod.
func (p *planner) clearToStart(workloads []workload) (_ findings, cleared bool) {
	if p.wasStopped() || p.publishedPaused() || p.Record.ReadyVersion == "" {
		if p.Facts.MayStart == nil {
			return do(AskToStart{}), false
		}
		if !*p.Facts.MayStart {
			return findings{activity: conditions.Waiting(v1alpha1.ReasonWaitingForStart, "waiting for its turn under the operator's --start-rate")}, false
		}
	}
	if wait, gone := p.awaitNoPods(workloads, p.swapReason()); !gone {
		return wait, false
	}
	// Nobody may see a pod beside Paused=True.
	if p.publishedPaused() {
		return findings{publishFirst: true}, false
	}
	return findings{}, true
}

func (p *planner) startEvent() *Event {
	return &Event{Reason: EventStarted, Message: "Starting version " + p.Record.Revision.Version}
}

// swapReason names what the Context is doing while it is on its way up.
func (p *planner) swapReason() string {
	switch attempt := p.attempt(); {
	case !attempt.NotYetReady():
		if p.restartPending() {
			return v1alpha1.ReasonSwapping
		}
		return v1alpha1.ReasonStarting
	case attempt.Cause == record.CauseFirstStart:
		return v1alpha1.ReasonStarting
	case attempt.Cause == record.CauseRollback:
		return v1alpha1.ReasonRollingBack
	}
	return v1alpha1.ReasonSwapping
}

package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// MustScaleDown reports whether Next would begin with the scale-down of a stop.
func MustScaleDown(observed situation.Observed, now time.Time) bool {
	return newPlanner(observed, now).ask(steps[0], findings{}).acts()
}

func (p *planner) scaleToZero(findings) findings {
	why := "the Context is being deleted"
	switch p.Mode {
	case situation.Asleep:
		return p.scaleDown(nil)
	case situation.Stopped, situation.StoppedSuspended:
		why = p.Stop.Message
	}
	return p.scaleDown(&action.Event{Reason: action.EventStopped, Message: "Stopping the controller: " + why})
}

// scaleDown scales the next of the workloads to zero. The event goes with the last. While somebody
// keeps scaling a workload up again, it backs off and stalls.
func (p *planner) scaleDown(event *action.Event) findings {
	running := slices.DeleteFunc(slices.Clone(p.Workloads), inventory.Workload.AtZero)
	if len(running) == 0 {
		return findings{}
	}
	if len(running) > 1 {
		event = nil
	}
	// The first scale-down of a stop is never delayed, whatever went before.
	live := running[0].Live
	conflict := p.WasStopped() || (!p.Mode.IsStopped() && live.Scale.ScaledBy != "")
	if conflict && p.Now.Before(p.NextScaleDown) {
		return findings{wake: p.NextScaleDown, stall: conditions.Stall(v1alpha1.ReasonScaledUpByOther, fmt.Sprintf(
			"field manager %q keeps scaling %s up, so Stagger scales it down less and less often; "+
				"make that stop setting its replicas",
			live.Scale.ScaledBy, live.Ref))}
	}
	return do(action.Scale{Workload: live, Conflict: conflict, Event: event})
}

func (p *planner) allAtZero() bool {
	return !slices.ContainsFunc(p.Workloads, func(w inventory.Workload) bool { return !w.AtZero() })
}

// endPodsToRestart scales every workload to zero, and waits until no pod is left. Whatever the restart
// is for, a controller that works goes on until its successor can start.
func (p *planner) endPodsToRestart() (_ findings, gone bool) {
	if p.allAtZero() {
		return p.awaitNoPods(p.Workloads, p.SwapReason())
	}
	if render, ready := p.renderCurrent("the restart"); !ready && (render.acts() || p.hasWorkingPod()) {
		return render, false
	}
	if wait := p.keepWorkingPods(); wait.holds() {
		return findings{activity: wait.pending, wake: wait.wake, skip: wait.skip}, false
	}
	return p.scaleDown(nil), false
}

func (p *planner) hasWorkingPod() bool {
	return slices.ContainsFunc(situation.PodsOf(p.Pods, p.Workloads), func(pod inventory.Pod) bool {
		return pod.Ready && !pod.Ending()
	})
}

// quotaRecheck is how often a Context looks at a quota that holds it up, which costs no request.
const quotaRecheck = 5 * time.Second

// keepWorkingPods says why a controller that works, or could, must not be given up for a restart or a
// sleep. No pod starts until the last has gone, and one on a lost node may never go. An exceeded quota
// would not even let the present revision come back.
func (p *planner) keepWorkingPods() findings {
	const leftAlone = "the controller is left as it is, because the next one could not start yet: "
	if p.ExceededQuota != "" && p.hasWorkingPod() && !p.allAtZero() {
		wait := waitFor(v1alpha1.ReasonWaitingForQuota, leftAlone+p.ExceededQuota)
		return wait.and(findings{wake: p.Now.Add(quotaRecheck), skip: "held by an exceeded quota"})
	}
	leaving := p.LeavingPods()
	overdue := slices.ContainsFunc(leaving, p.IsOverdue)
	// Beside such a pod, the present revision can still get a replacement or wake up.
	if len(leaving) == 0 || (!overdue && !p.hasWorkingPod() && p.Mode != situation.Asleep) {
		return findings{}
	}
	message, changesAt := p.DescribeEnding(leaving)
	found := waitFor(v1alpha1.ReasonWaitingForPod, leftAlone+message)
	found.wake = changesAt
	if overdue {
		found.skip = "held by a pod that does not end"
	}
	return found
}

func (p *planner) stopToRecord() *record.Stop {
	return &record.Stop{ResumesWithoutClass: p.ResumesWithoutClass()}
}

// confirmStop waits until no pod is left.
func (p *planner) confirmStop(findings) findings {
	switch stop := p.stopToRecord(); {
	case p.Record != nil && (!p.WasStopped() || *p.Record.Stop != *stop):
		return p.save(nil, func(next *record.Context) { next.Stop = stop })
	case !p.allAtZero():
		return findings{}
	case len(p.Workloads) == 0 || p.stillPaused():
		return findings{podsGone: true}
	}
	found, gone := p.awaitNoPods(p.Workloads, v1alpha1.ReasonStopping)
	return found.and(findings{podsGone: gone})
}

// stillPaused spares the live read where an earlier one was published and no cache contradicts it.
func (p *planner) stillPaused() bool {
	if !p.PublishedPaused() || len(situation.PodsOf(p.Pods, p.Workloads)) > 0 {
		return false
	}
	for _, w := range p.Workloads {
		if w.Live != nil && !w.Live.Scale.Observed {
			return false
		}
	}
	return true
}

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
	return newPlanner(observed, now).scaleDownToStop(findings{}).acts()
}

func (p *planner) scaleDownToStop(findings) findings {
	if p.Asleep() && !p.HandsOff() {
		return p.scaleDown(nil)
	}
	if !p.Stopped() {
		return findings{}
	}
	return p.scaleDown(&action.Event{Reason: action.EventStopped, Message: "Stopping the controller: " + p.Run.Cause.Message})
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
	conflict := p.WasStopped() || (!p.Stopped() && live.Scale.ScaledBy != "")
	if conflict && p.Now.Before(p.NextScaleDown) {
		return findings{wake: p.NextScaleDown, stall: conditions.Stall(v1alpha1.ReasonScaledUpByOther, fmt.Sprintf(
			"field manager %q keeps scaling %s up, so Stagger scales it down less and less often; make that stop setting its replicas",
			live.Scale.ScaledBy, live.Ref))}
	}
	return do(action.Scale{Workload: live, Conflict: conflict, Event: event})
}

func (p *planner) allAtZero() bool {
	return !slices.ContainsFunc(p.Workloads, func(w inventory.Workload) bool { return !w.AtZero() })
}

// endPods scales every workload to zero for a swap or a deletion, and waits until no pod is left.
func (p *planner) endPods(event *action.Event, reason string) (_ findings, gone bool) {
	if !p.allAtZero() {
		return p.scaleDown(event), false
	}
	return p.awaitNoPods(p.Workloads, reason)
}

// confirmStop waits until no pod is left.
func (p *planner) confirmStop(findings) findings {
	switch {
	case !p.Stopped() || p.Removing():
		return findings{}
	case p.Record != nil && (!p.WasStopped() || p.Record.ResumesWithoutClass != p.ResumesWithoutClass()):
		return p.save(nil, func(next *record.Context) {
			next.RunState, next.ResumesWithoutClass = record.Stopped, p.ResumesWithoutClass()
		})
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

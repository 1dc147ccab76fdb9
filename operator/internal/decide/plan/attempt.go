package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// judgeAttempt follows a new revision until it has been ready for its soak, or has failed.
func (p *planner) judgeAttempt(findings) findings {
	attempt := p.Attempt()
	switch {
	case attempt == nil:
		return findings{}
	case p.Stopped() || p.HandsOff() || p.Removing() || p.unadoptedNamespace() != nil || slices.ContainsFunc(p.Workloads, p.LeftAtZero):
		return p.interruptAttempt()
	}
	if back := p.abandonHalted(); back.acts() {
		return back
	}
	if p.Asleep() {
		return p.failOnObstacle()
	}
	if pod, crashed := p.crashedPod(); crashed {
		return p.fail(fmt.Sprintf("pod %s/%s crashed during its soak", pod.Workload.Namespace, pod.Name), true)
	}
	if p.soakLostItsPods() {
		return p.restartSoak()
	}
	h := p.Health()
	switch ready := h.Ready && p.podsAreReady(); {
	case ready && attempt.State == record.Crashed:
		return p.outlastCrash()
	case ready:
		return p.soak()
	case attempt.HasFailed():
		return findings{}
	}
	return p.awaitReady(h)
}

// awaitReady lets the progress deadline run.
func (p *planner) awaitReady(h situation.Health) findings {
	attempt, obstacle := p.Attempt(), p.standingObstacle()
	if failed := p.failOnObstacle(); failed.acts() {
		return failed
	}
	if attempt.State == record.Soaking {
		return p.save(nil, func(next *record.Context) { p.becomeUnready(next.Attempt, attempt.SoakTime(p.Now)) })
	}
	if !attempt.Timer.Running() {
		return p.save(nil, func(next *record.Context) { next.Attempt.Timer = attempt.Timer.Started(p.Now) })
	}
	startup := p.checkStartup(h)
	if startup.acts() {
		return startup
	}
	// A revision that Stagger has yet to start is not at fault for the time that the operator was
	// down, or that the Context stood in line for the start rate.
	limit := policy.Deadline(p.Class)
	wasDown := attempt.Timer.Since.Before(p.LeadingSince) && attempt.Timer.Elapsed(p.LeadingSince) > limit/2
	inLine := p.QueuedToStart && attempt.Timer.Elapsed(p.Now) > limit/2
	if (wasDown || inLine) && !h.Started && obstacle == nil {
		return p.save(nil, func(next *record.Context) { next.Attempt.Timer = record.Stopwatch{}.Started(p.Now) })
	}
	if deadline := attempt.Timer.Reaches(limit); p.Now.Before(deadline) {
		return startup.and(wakeAt(deadline))
	}
	if h.Podless != nil && p.Facts.CreateFailure == nil {
		return do(action.ReadCreateFailure{Workload: h.Podless})
	}
	if pods := situation.PodsOf(p.Pods, p.Workloads); p.RestartPending() && len(pods) > 0 {
		h.Trouble, _ = p.DescribeEnding(pods)
	}
	return p.fail(fmt.Sprintf("it was not ready within %s: %s", limit, cmp.Or(h.Trouble, "a workload has no ready pod")), h.Placed)
}

// failOnRefusal goes back from a revision of which the API server has refused an object.
func (p *planner) failOnObstacle() findings {
	attempt, obstacle := p.Attempt(), p.standingObstacle()
	if obstacle == nil || attempt.State != record.Starting || attempt.Cause == record.CauseRollback || p.Record.LastKnownGood == nil {
		return findings{}
	}
	return p.fail(obstacle.Message, false)
}

func (p *planner) becomeUnready(attempt *record.Attempt, soaked time.Duration) {
	attempt.State, attempt.SoakedBefore, attempt.Timer = record.Unready, soaked, record.Stopwatch{}.Started(p.Now)
}

// interruptAttempt frees the slot and stops the timer while the Context is not really trying its revision.
func (p *planner) interruptAttempt() findings {
	attempt := p.Attempt()
	// Under a suspension the pods run on. In every other case they end without the revision's fault.
	podsEnd := p.Stopped() || !p.HandsOff()
	if attempt.Slot == 0 && !attempt.Timer.Running() && (len(attempt.Pods) == 0 || !podsEnd) {
		return findings{}
	}
	return p.save(nil, func(next *record.Context) {
		releaseSlot(next)
		next.Attempt.Timer = attempt.Timer.Stopped(p.Now)
		if podsEnd {
			next.Attempt.Pods, next.Attempt.PullFailingSince = nil, time.Time{}
		}
		if p.Stopped() {
			next.RunState = record.Stopped
		} else if p.HandsOff() {
			next.Attempt.Generation = 0 // what people do by hand meanwhile is not the revision's fault
		}
	})
}

func releaseSlot(next *record.Context) {
	next.SlotReleased, next.Attempt.Slot = cmp.Or(next.Attempt.Slot, next.SlotReleased), 0
}

// standingRefusal gives the first refusal of an object of the record's revision.
func (p *planner) standingObstacle() *conditions.Obstacle {
	for _, object := range p.Record.Objects {
		if object.Refused != nil && !object.Prune {
			return object.Refused
		}
	}
	return nil
}

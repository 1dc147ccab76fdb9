package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// followAttempt follows a new revision until it has been ready for its soak, or has failed.
func (p *planner) followAttempt(earlier findings) findings {
	attempt := p.Attempt()
	switch {
	case attempt == nil:
		return findings{}
	case slices.ContainsFunc(p.Workloads, p.LeftAtZero) || p.mayNotStartAgain():
		return p.interruptAttempt(earlier)
	}
	if pod, crashed := p.crashedPod(); crashed {
		return p.fail(failure{
			reason: v1alpha1.ReasonSoakFailed,
			placed: true,
			why:    podName(pod) + " crashed during its soak",
		})
	}
	if lost := p.restartSoakIfPodsLost(); lost.acts() {
		return lost
	}
	h := p.Health()
	ready := h.Ready && p.podsAreReady()
	var starting findings
	if !ready || attempt.NotYetReady() {
		starting = p.checkStart(h)
	}
	switch {
	case starting.acts():
		return starting
	case !ready || len(starting.checks) > 0:
	case attempt.State == record.Crashed:
		return p.outlastCrash()
	default:
		return p.soak()
	}
	if attempt.HasFailed() {
		return wakeAt(starting.wake)
	}
	return p.awaitReady(h, starting)
}

func podName(pod inventory.Pod) string { return "pod " + pod.Workload.Namespace + "/" + pod.Name }

// awaitReady lets the progress deadline run. starting is what the checks have found meanwhile.
func (p *planner) awaitReady(h situation.Health, starting findings) findings {
	attempt := p.Attempt()
	if attempt.State == record.Soaking {
		return p.save(nil, func(next *record.Context) { p.becomeUnready(next.Attempt, attempt.SoakTime(p.Now)) })
	}
	if !attempt.Timer.Running() {
		return p.save(nil, func(next *record.Context) { next.Attempt.Timer = attempt.Timer.Started(p.Now) })
	}
	if starting.checks.First(v1alpha1.CheckFailed) != nil {
		return p.failCheck(starting.checks, h.Placed)
	}
	// A revision that Stagger has yet to start is not at fault for the time that the operator was
	// down, or that the Context stood in line for the start rate.
	limit := policy.Deadline(p.Class)
	wasDown := attempt.Timer.Since.Before(p.LeadingSince) && attempt.Timer.Elapsed(p.LeadingSince) > limit/2
	inLine := p.QueuedToStart && attempt.Timer.Elapsed(p.Now) > limit/2
	if (wasDown || inLine) && !h.Started && p.standingObstacle() == nil {
		return p.restartDeadline()
	}
	room := p.noteLackOfRoom(h)
	if room.acts() {
		return room
	}
	if len(starting.checks) > 0 {
		starting.activity = conditions.Waiting(v1alpha1.ReasonWaitingForChecks, starting.checks[0].Message)
	}
	if deadline := p.deadline(limit); p.Now.Before(deadline) {
		return starting.and(room).and(wakeAt(deadline))
	}
	if awaited := starting.checks.First(v1alpha1.CheckWaiting); awaited != nil {
		awaited.State, awaited.Message = v1alpha1.CheckFailed, fmt.Sprintf("after %s, %s", limit, awaited.Message)
		return p.failCheck(starting.checks, true)
	}
	if unknown := starting.checks.First(v1alpha1.CheckInconclusive); unknown != nil {
		return starting.and(findings{skip: "held up by the cluster"})
	}
	return p.missDeadline(h, limit)
}

// deadline gives a pod that has come late, as after a drain, its whole time. The attempt gets twice that at most.
func (p *planner) deadline(limit time.Duration) time.Time {
	timer := p.Attempt().Timer
	deadline := timer.Reaches(limit)
	for _, pod := range situation.PodsOf(p.Pods, p.Workloads) {
		if own := pod.Created.Add(limit); !pod.Ending() && !p.RestartPending() && own.After(deadline) {
			deadline = own
		}
	}
	return timing.Earliest(deadline, timer.Reaches(2*limit))
}

func (p *planner) restartDeadline() findings {
	return p.save(nil, func(next *record.Context) { next.Attempt.Timer = record.Stopwatch{}.Started(p.Now) })
}

// missDeadline blames the cluster if the revision has had no chance.
func (p *planner) missDeadline(h situation.Health, limit time.Duration) findings {
	if h.Podless != nil && p.Facts.CreateFailure == nil {
		return do(action.ReadCreateFailure{Workload: h.Podless})
	}
	missed := failure{reason: v1alpha1.ReasonProgressDeadlineExceeded, placed: h.Placed}
	trouble := cmp.Or(h.Trouble, "a workload has no ready pod")
	if p.RestartPending() {
		trouble = cmp.Or(p.ExceededQuota, trouble)
	}
	if pods := p.podsInTheWay(); len(pods) > 0 {
		missed.byCluster = true
		trouble, _ = p.DescribeEnding(pods)
	} else if !h.Started && p.standingObstacle() == nil {
		rendering, render := p.render(p.Record.Revision)
		if render.acts() {
			return render
		}
		if rendering.Obstacle != nil {
			trouble = rendering.Obstacle.Message
		}
		// Stagger has not got to start it. If that happens twice, the cause is no passing one.
		earlier := p.Record.Outcomes.Of(p.Attempt().Change.ID)
		missed.byCluster = !p.Failing && (earlier == nil || earlier.Blame != record.BlameCluster)
	}
	missed.why = fmt.Sprintf("it was not ready within %s: %s", limit, trouble)
	return p.fail(missed)
}

// podsInTheWay gives the pods that keep the revision from having one that works: those of the previous
// revision, or its own on a lost node if nothing has replaced them. They would keep a rollback from starting too.
func (p *planner) podsInTheWay() []inventory.Pod {
	pods := situation.PodsOf(p.Pods, p.Workloads)
	switch {
	case p.RestartPending() && p.allAtZero():
		return pods
	case p.RestartPending():
		return p.LeavingPods()
	case p.eachWorkloadHas(func(pod inventory.Pod) bool { return !pod.NodeLost }):
		return nil
	}
	return slices.DeleteFunc(pods, func(pod inventory.Pod) bool { return !p.IsOverdue(pod) })
}

func (p *planner) becomeUnready(attempt *record.Attempt, soaked time.Duration) {
	attempt.State, attempt.SoakedBefore, attempt.Timer = record.Unready, soaked, record.Stopwatch{}.Started(p.Now)
}

// interruptAttempt frees the slot and stops the timer while the Context is not really trying its revision.
func (p *planner) interruptAttempt(findings) findings {
	attempt := p.Attempt()
	// Under a suspension the pods run on. In every other case they end without the revision's fault.
	podsEnd := p.Mode != situation.Suspended
	if attempt == nil || (attempt.Slot == 0 && !attempt.Timer.Running() && (len(attempt.Pods) == 0 || !podsEnd)) {
		return findings{}
	}
	return p.save(nil, func(next *record.Context) {
		releaseSlot(next)
		next.Attempt.Timer = attempt.Timer.Stopped(p.Now)
		if podsEnd {
			next.Attempt.Pods, next.Attempt.PullFailingSince = nil, time.Time{}
		} else {
			next.Attempt.Generation = 0 // what people do by hand meanwhile is not the revision's fault
		}
		if p.Mode.IsStopped() {
			next.Stop = p.stopToRecord()
		}
	})
}

// standingObstacle gives the first refusal of an object of the record's revision.
func (p *planner) standingObstacle() *conditions.Obstacle {
	for _, object := range p.Record.Objects {
		if object.Refused != nil && !object.Prune {
			return object.Refused
		}
	}
	return nil
}

package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// judgeTrial follows a new revision until it has been ready for its soak, or has failed.
func (p *planner) judgeTrial() Action {
	trial := p.trial()
	switch {
	case trial == nil || p.removing():
		return nil
	case p.stop != nil || p.handsOff():
		return p.interruptTrial()
	}
	if action := p.abandonHalted(); action != nil {
		return action
	}
	if pod, crashed := p.crashedPod(); crashed && !trial.Failed {
		return p.fail(fmt.Sprintf("pod %s/%s crashed during its soak", pod.Workload.Namespace, pod.Name), true)
	}
	h := p.health()
	if h.ready {
		return p.soak()
	}
	if trial.Failed {
		return nil
	}
	if refusal := p.standingRefusal(); refusal != nil && trial.Cause != record.CauseRollback && p.Record.Good != nil && !trial.Ready {
		return p.fail(refusal.Message, false)
	}
	if !trial.Waited.Running() {
		return p.save(nil, func(next *record.Context) {
			next.Trial.Waited, next.Trial.Soaked = trial.Waited.Started(p.now), trial.Soaked.Stopped(p.now)
		})
	}
	limit := policy.Deadline(p.Class)
	// The time that the operator was down is not the fault of a revision that it had yet to start.
	if trial.Waited.Since.Before(p.LeadingSince) && trial.Waited.Elapsed(p.LeadingSince) > limit/2 && !h.started && p.standingRefusal() == nil {
		return p.save(nil, func(next *record.Context) { next.Trial.Waited = record.Stopwatch{}.Started(p.now) })
	}
	if deadline := trial.Waited.Reaches(limit); p.now.Before(deadline) {
		p.wakeAt(deadline)
		return nil
	}
	if h.podless != nil && p.Facts.CreateFailure == nil {
		return ReadCreateFailure{Workload: h.podless}
	}
	if pods := podsOf(p.Pods, p.workloads); p.restartPending() && len(pods) > 0 {
		h.trouble = p.describeEnding(pods)
	}
	return p.fail(fmt.Sprintf("it was not ready within %s: %s", limit, h.trouble), h.placed)
}

// interruptTrial frees the slot and stops the clocks. What people do meanwhile is not the revision's fault.
func (p *planner) interruptTrial() Action {
	trial := p.trial()
	if trial.Grant == 0 && !trial.Waited.Running() && !trial.Soaked.Running() {
		return nil
	}
	return p.save(nil, func(next *record.Context) {
		giveBack(next)
		next.Trial.Waited, next.Trial.Soaked = trial.Waited.Stopped(p.now), trial.Soaked.Stopped(p.now)
		next.Stopped = next.Stopped || p.stop != nil
		if p.stop == nil {
			next.Trial.Generation = 0
		}
	})
}

func giveBack(next *record.Context) {
	next.GrantDone, next.Trial.Grant = cmp.Or(next.Trial.Grant, next.GrantDone), 0
}

func (p *planner) soak() Action {
	trial, revision := p.trial(), p.Record.Revision
	soak := policy.Duration(p.choice.wave.Soak)
	if trial.Cause == record.CauseRollback {
		soak = 0
	}
	if trial.Failed && trial.Ready {
		return p.outlastCrash(soak)
	}
	done := trial.Soaked.Elapsed(p.now) >= soak
	if trial.Soaked.Running() && !done {
		p.wakeAt(trial.Soaked.Reaches(soak))
		return nil
	}
	var event *Event
	if !trial.Ready {
		event = &Event{Reason: EventReady, Message: fmt.Sprintf("Version %s is ready", revision.Version)}
	}
	return p.save(event, func(next *record.Context) {
		giveBack(next)
		next.ReadyVersion = revision.Version
		next.Failures = slices.DeleteFunc(next.Failures, func(failure record.Failure) bool {
			return revision.Subjects().Has(failure.Subject) || failure.Subject == cmp.Or(trial.Edit, revision.ID())
		})
		if done {
			next.Trial, next.Good = nil, &revision
			if trial.Cause != record.CauseRollback {
				next.Proven = revision.Subjects()
			}
			return
		}
		next.Trial.Ready, next.Trial.Failed = true, false
		next.Trial.Waited, next.Trial.Soaked = record.Stopwatch{}, trial.Soaked.Started(p.now)
		next.Trial.Restarts = map[string]int32{}
		for _, pod := range podsOf(p.Pods, p.workloads) {
			next.Trial.Restarts[string(pod.UID)] = pod.Restarts
		}
	})
}

// outlastCrash ends the trial of a revision that failed after it was ready and had nowhere to go
// back to, once its containers have been up for a whole soak. That proves nothing to later waves.
func (p *planner) outlastCrash(soak time.Duration) Action {
	for _, pod := range podsOf(p.Pods, p.workloads) {
		if steady := pod.LastStart.Add(soak); p.now.Before(steady) {
			p.wakeAt(steady)
			return nil
		}
	}
	revision := p.Record.Revision
	return p.save(nil, func(next *record.Context) {
		next.Trial, next.Good = nil, &revision
		next.Failures = next.Failures[:max(0, len(next.Failures)-1)]
	})
}

// crashedPod finds a pod that has restarted since the revision became ready.
func (p *planner) crashedPod() (inventory.Pod, bool) {
	if trial := p.trial(); trial.Ready {
		for _, pod := range podsOf(p.Pods, p.workloads) {
			if pod.Restarts > trial.Restarts[string(pod.UID)] && !pod.Ending() {
				return pod, true
			}
		}
	}
	return inventory.Pod{}, false
}

// standingRefusal gives the first refusal of an object of the record's revision.
func (p *planner) standingRefusal() *inventory.Refusal {
	for _, object := range p.Record.Objects {
		if object.Refused != nil && !object.Prune {
			return object.Refused
		}
	}
	return nil
}

func (p *planner) restartPending() bool {
	return slices.ContainsFunc(p.workloads, func(w workload) bool { return w.Workload.Restart })
}

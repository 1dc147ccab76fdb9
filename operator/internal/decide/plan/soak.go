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

// maxPodsLost is how often a soak may lose its pods before the revision has failed. Once or twice
// can be a node's drain, but a revision that makes the kubelet evict it does so every time.
const maxPodsLost = 3

// soakLength is how long the attempt's revision must be ready.
func (p *planner) soakLength() time.Duration {
	if p.attempt().Cause == record.CauseRollback {
		return 0
	}
	return policy.Duration(p.choice.wave.Soak)
}

// soak is for a revision that is ready now.
func (p *planner) soak() findings {
	attempt, revision := p.attempt(), p.Record.Revision
	done := attempt.SoakTime(p.now) >= p.soakLength()
	if attempt.State == record.Soaking && attempt.Timer.Running() && len(attempt.Pods) > 0 && !done {
		return wakeAt(attempt.Timer.Reaches(p.soakLength()))
	}
	pods := map[string]int32{}
	for _, pod := range podsOf(p.Pods, p.workloads) {
		if !pod.Ending() {
			pods[string(pod.UID)] = pod.Restarts
		}
	}
	if attempt.State == record.Soaking && attempt.Timer.Running() && len(pods) == 0 && !done {
		return wakeAt(attempt.Timer.Reaches(p.soakLength())) // the revision asks for no replicas at all
	}
	var event *Event
	if attempt.NotYetReady() {
		event = &Event{Reason: EventReady, Message: fmt.Sprintf("Version %s is ready", revision.Version)}
	}
	return p.save(event, func(next *record.Context) {
		releaseSlot(next)
		next.ReadyVersion = revision.Version
		next.Failures = settleFailures(next.Failures, attempt, revision)
		if !done {
			next.Attempt.State, next.Attempt.Pods, next.Attempt.SoakedBefore = record.Soaking, pods, 0
			next.Attempt.Timer = record.Stopwatch{Banked: attempt.SoakTime(p.now)}.Started(p.now)
			return
		}
		if next.Attempt, next.LastKnownGood = nil, &revision; attempt.Cause != record.CauseRollback && p.wantsPods() {
			next.Soaked = revision.Subjects()
		}
	})
}

// settleFailures is for a revision that has become ready. Its own failures are over. If it is a
// rollback, the namespace can evidently run a controller, so the failure before it now counts.
func settleFailures(failures []record.Failure, attempt *record.Attempt, revision record.Revision) []record.Failure {
	if last := len(failures) - 1; attempt.Cause == record.CauseRollback && last >= 0 && failures[last].NeverPlaced {
		failures[last].Counts = true
	}
	return slices.DeleteFunc(failures, func(failure record.Failure) bool {
		return failure.Blocks(revision.Version, revision.Settings) || failure.Blocks(revision.Settings, revision.Version) ||
			failure.Subject == cmp.Or(attempt.Edit, revision.ID())
	})
}

// podsAreReady asks the pods themselves where there is a soak, because a workload's status lags
// behind them, and a soak must know which pods it counts.
func (p *planner) podsAreReady() bool {
	return p.soakLength() == 0 || p.eachWorkloadHas(func(pod inventory.Pod) bool { return pod.Ready })
}

// eachWorkloadHas reports whether every workload that should have pods has one that matches and is not ending.
func (p *planner) eachWorkloadHas(matches func(inventory.Pod) bool) bool {
	return !slices.ContainsFunc(p.workloads, func(w workload) bool {
		return !w.Prune && w.Workload.Replicas > 0 && !slices.ContainsFunc(p.Pods, func(pod inventory.Pod) bool {
			return pod.Workload == w.Key() && !pod.Ending() && matches(pod)
		})
	})
}

// soakLostItsPods reports whether some workload has none of the pods left that the soak began with.
func (p *planner) soakLostItsPods() bool {
	attempt := p.attempt()
	return attempt.InSoak() && len(attempt.Pods) > 0 && !p.eachWorkloadHas(func(pod inventory.Pod) bool {
		_, counted := attempt.Pods[string(pod.UID)]
		return counted
	})
}

// restartSoak throws away the time of pods that are gone, since no one pod has lasted the soak.
func (p *planner) restartSoak() findings {
	// The revision is not to blame if somebody scaled or changed the workload, or Stagger restarts it.
	lost := p.attempt().PodsLost
	if !slices.ContainsFunc(p.workloads, func(w workload) bool {
		return w.atZero() || w.Workload.Restart || w.live.Fingerprint != w.Fingerprint
	}) {
		lost++
	}
	if lost >= maxPodsLost {
		return p.fail(fmt.Sprintf("its pod was evicted or deleted %d times during its soak", lost), true)
	}
	return p.save(nil, func(next *record.Context) {
		p.becomeUnready(next.Attempt, 0)
		next.Attempt.Pods, next.Attempt.PodsLost = nil, lost
	})
}

// outlastCrash ends the attempt of a revision that failed after it was ready and had nowhere to go
// back to, once its containers have been up for a whole soak. That proves nothing to later waves.
func (p *planner) outlastCrash() findings {
	for _, pod := range podsOf(p.Pods, p.workloads) {
		if steady := pod.LastStart.Add(p.soakLength()); p.now.Before(steady) {
			return wakeAt(steady)
		}
	}
	revision := p.Record.Revision
	return p.save(nil, func(next *record.Context) {
		next.Attempt, next.LastKnownGood = nil, &revision
		next.Failures = next.Failures[:max(0, len(next.Failures)-1)]
	})
}

// crashedPod finds a pod that has restarted since the revision became ready.
func (p *planner) crashedPod() (inventory.Pod, bool) {
	if attempt := p.attempt(); attempt.InSoak() {
		for _, pod := range podsOf(p.Pods, p.workloads) {
			if pod.Restarts > attempt.Pods[string(pod.UID)] && !pod.Ending() {
				return pod, true
			}
		}
	}
	return inventory.Pod{}, false
}

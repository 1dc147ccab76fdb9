package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// maxPodsLost is how often a soak may lose its pods before the revision has failed. Once or twice
// can be a node's drain, but a revision that makes the kubelet evict it does so every time.
const maxPodsLost = 3

// soakLength is how long the attempt's revision must be ready.
func (p *planner) soakLength() time.Duration {
	if p.Attempt().Cause == record.CauseRollback {
		return 0
	}
	return policy.Duration(p.Choice.Wave.Soak)
}

// soak is for a revision that is ready now.
func (p *planner) soak() findings {
	attempt, length := p.Attempt(), p.soakLength()
	pods := p.restartCounts()
	// Without pods, the revision asks for no replicas at all.
	if attempt.State == record.Soaking && attempt.Timer.Running() && (len(attempt.Pods) > 0 || len(pods) == 0) {
		return p.continueSoak(checks.Soak{Since: attempt.Timer.Since, End: attempt.Timer.Reaches(length)})
	}
	var event *action.Event
	if attempt.NotYetReady() {
		event = &action.Event{Reason: action.EventReady, Message: fmt.Sprintf("Version %s is ready", p.Record.Revision.Version)}
	}
	return p.save(event, func(next *record.Context) {
		releaseSlot(next)
		next.ReadyVersion = next.Revision.Version
		next.Failures = settleFailures(next.Failures, attempt, next.Revision)
		next.Attempt.State, next.Attempt.Pods, next.Attempt.SoakedBefore, next.Attempt.PullFailingSince = record.Soaking, pods, 0, time.Time{}
		next.Attempt.Timer = record.Stopwatch{Banked: min(length, attempt.SoakTime(p.Now))}.Started(p.Now)
		if attempt.State == record.Failed {
			next.Checks = nil // the startup check's failure is over too
		}
		if length == 0 {
			endAttempt(next, p.WantsPods())
		}
	})
}

// continueSoak ends a soak once its time is over and its checks have their results. A check that
// cannot be carried out gets one more progress deadline, and then the soak has proved nothing.
func (p *planner) continueSoak(soak checks.Soak) findings {
	results, gather := p.runChecks(soak)
	waiting := findings{checks: results, wake: results.Wake()}
	inconclusive, giveUp := results.First(v1alpha1.CheckInconclusive), soak.End.Add(policy.Deadline(p.Class))
	switch {
	case gather.acts():
		return gather
	case results.First(v1alpha1.CheckFailed) != nil:
		return p.failCheck(results, true)
	case p.Now.Before(soak.End):
		return waiting.and(wakeAt(soak.End))
	case inconclusive != nil && p.Now.Before(giveUp):
		return waiting.and(wakeAt(giveUp))
	case results.First(v1alpha1.CheckWaiting) != nil:
		return waiting
	}
	var event *action.Event
	if version := p.Record.Revision.Version; inconclusive != nil {
		event = &action.Event{Warning: true, Reason: action.EventChecksInconclusive, Message: fmt.Sprintf("The soak of version %s proves nothing, because %s", version, inconclusive.Explain())}
	} else if len(results) > 0 {
		event = &action.Event{Reason: action.EventChecksPassed, Message: fmt.Sprintf("Version %s has passed its checks", version)}
	}
	return p.save(event, func(next *record.Context) {
		next.Checks = results.Statuses()
		endAttempt(next, inconclusive == nil && p.WantsPods())
	})
}

// endAttempt makes the revision the one to go back to.
func endAttempt(next *record.Context, proved bool) {
	if proved && next.Attempt.Cause != record.CauseRollback {
		next.Soaked = next.Revision.Subjects()
	}
	next.Attempt, next.LastKnownGood = nil, new(next.Revision)
}

// restartCounts gives the restarts, by UID, of each pod that is not ending.
func (p *planner) restartCounts() map[string]int32 {
	counts := map[string]int32{}
	for _, pod := range situation.PodsOf(p.Pods, p.Workloads) {
		if !pod.Ending() {
			counts[string(pod.UID)] = pod.Restarts
		}
	}
	return counts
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
	return !slices.ContainsFunc(p.Workloads, func(w inventory.Workload) bool {
		return !w.Prune && w.Workload.Replicas > 0 && !slices.ContainsFunc(p.Pods, func(pod inventory.Pod) bool {
			return pod.Workload == w.Key() && !pod.Ending() && matches(pod)
		})
	})
}

// soakLostItsPods reports whether some workload has none of the pods left that the soak began with.
func (p *planner) soakLostItsPods() bool {
	attempt := p.Attempt()
	return attempt.InSoak() && len(attempt.Pods) > 0 && !p.eachWorkloadHas(func(pod inventory.Pod) bool {
		_, counted := attempt.Pods[string(pod.UID)]
		return counted
	})
}

// restartSoak throws away the time of pods that are gone, since no one pod has lasted the soak.
func (p *planner) restartSoak() findings {
	// The revision is not to blame if somebody scaled or changed the workload, or Stagger restarts it.
	lost := p.Attempt().PodsLost
	if !slices.ContainsFunc(p.Workloads, func(w inventory.Workload) bool {
		return w.AtZero() || w.Workload.Restart || w.Live.Fingerprint != w.Fingerprint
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
	for _, pod := range situation.PodsOf(p.Pods, p.Workloads) {
		if steady := pod.LastStart.Add(p.soakLength()); p.Now.Before(steady) {
			return wakeAt(steady)
		}
	}
	// A check that has failed must pass again first.
	var results checks.Results
	if len(p.Record.Checks) > 0 {
		var gather findings
		results, gather = p.runChecks(checks.Soak{End: p.Now.Add(time.Second)})
		if gather.acts() || results.First(v1alpha1.CheckFailed) != nil || results.First(v1alpha1.CheckWaiting) != nil {
			return gather.and(findings{checks: results, wake: results.Wake()})
		}
	}
	return p.save(nil, func(next *record.Context) {
		endAttempt(next, false)
		next.Checks = results.Statuses()
		next.Failures = next.Failures[:max(0, len(next.Failures)-1)]
	})
}

// crashedPod finds a pod that has restarted since the revision became ready.
func (p *planner) crashedPod() (inventory.Pod, bool) {
	if attempt := p.Attempt(); attempt.InSoak() {
		for _, pod := range situation.PodsOf(p.Pods, p.Workloads) {
			if pod.Restarts > attempt.Pods[string(pod.UID)] && !pod.Ending() {
				return pod, true
			}
		}
	}
	return inventory.Pod{}, false
}

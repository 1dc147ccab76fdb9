package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// maxEvictions is how often a kubelet may evict a soak's pods before the revision has failed. Once or
// twice can be a neighbour's doing, but a revision that uses too much is evicted every time.
const maxEvictions = 3

// maxProved bounds the scoped changes that a record remembers as proved.
const maxProved = 8

// soakLength is how long the attempt's revision must be ready.
func (p *planner) soakLength() time.Duration { return p.soakOf(p.Attempt()) }

func (p *planner) soakOf(attempt *record.Attempt) time.Duration {
	switch own := policy.Duration(p.Choice.Wave.Soak); {
	case attempt.IsRollback():
		return 0
	case own == 0 && attempt.FirstSoak:
		return policy.FirstSoak(p.Class)
	default:
		return own
	}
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
		event = &action.Event{
			Reason:  action.EventReady,
			Message: fmt.Sprintf("Version %s is ready", p.Record.Revision.Version),
		}
	}
	return p.save(event, func(next *record.Context) {
		releaseSlot(next)
		next.ReadyVersion = next.Revision.Version
		noteReady(next)
		if attempt.NotYetReady() {
			next.ReadySince = p.Now.UTC()
		}
		next.Attempt.State = record.Soaking
		next.Attempt.Pods = pods
		if attempt.Leaders != nil && attempt.Probe == nil && p.Facts.Leases != nil {
			rememberLeaders(next, *attempt.Leaders)
		}
		next.Attempt.Leaders = nil
		next.Attempt.SoakedBefore = 0
		next.Attempt.PullFailingSince = time.Time{}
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
	waiting := p.checkSoak(soak)
	results := waiting.checks
	inconclusive, giveUp := results.First(v1alpha1.CheckInconclusive), soak.End.Add(policy.Deadline(p.Class))
	switch {
	case waiting.acts():
		return waiting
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
		event = &action.Event{
			Warning: true,
			Reason:  action.EventChecksInconclusive,
			Message: fmt.Sprintf("The soak of version %s proves nothing, because %s", version, inconclusive.Explain()),
		}
	} else if len(results) > 0 {
		event = &action.Event{
			Reason:  action.EventChecksPassed,
			Message: fmt.Sprintf("Version %s has passed its checks", version),
		}
	}
	return p.save(event, func(next *record.Context) {
		next.Checks, next.Evidence = results.Statuses(), p.evidenceOf(results)
		endAttempt(next, inconclusive == nil && p.WantsPods())
	})
}

// evidenceOf sums up a soak for the class. It also speaks for the scoped changes that the one before had soaked.
func (p *planner) evidenceOf(results checks.Results) *record.Evidence {
	revision := p.Record.Revision
	evidence := &record.Evidence{Of: []string{revision.Version, revision.Settings}, Exercised: results.Exercised()}
	if inconclusive := results.First(v1alpha1.CheckInconclusive); inconclusive != nil {
		evidence.Doubt = inconclusive.Explain()
	}
	for _, release := range cmp.Or(p.ClassRecord, &record.Class{}).Scoped {
		if record.HasID(p.Attempt().Changes(), release.ID) || p.Record.Evidence.About(release.ID) != nil {
			evidence.Of = append(evidence.Of, release.ID)
		}
	}
	return evidence
}

// endAttempt makes the revision the one to go back to.
func endAttempt(next *record.Context, proved bool) {
	changes := next.Attempt.Changes()
	if proved && !next.Attempt.IsRollback() {
		next.Soaked = next.Revision.Subjects()
		for _, change := range changes {
			if change.Kind.IsScoped() {
				next.Proved = append(slices.Clone(next.Proved[max(0, len(next.Proved)-maxProved+1):]), change.ID)
			}
		}
	}
	next.Outcomes = slices.DeleteFunc(next.Outcomes, func(outcome record.Outcome) bool {
		return len(outcome.Together) > 0 && record.HasID(changes, outcome.ID)
	})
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

// restartSoakIfPodsLost throws away the time of pods that are gone, or whose node has restarted, since
// no one pod has lasted the soak then. Only a kubelet's evictions count against the revision.
func (p *planner) restartSoakIfPodsLost() findings {
	attempt := p.Attempt()
	if !attempt.InSoak() || len(attempt.Pods) == 0 {
		return findings{}
	}
	lasts := func(pod inventory.Pod) bool {
		restarts, counted := attempt.Pods[string(pod.UID)]
		return counted && pod.Restarts == restarts
	}
	// A pod that is still there keeps its count, or its restarts so far would pass for crashes.
	left := p.restartCounts()
	maps.DeleteFunc(left, func(uid string, _ int32) bool {
		_, counted := attempt.Pods[uid]
		return !counted
	})
	if p.eachWorkloadHas(lasts) || maps.Equal(left, attempt.Pods) {
		return findings{}
	}
	evictions := attempt.Evictions
	if slices.ContainsFunc(p.Evicted, func(uid types.UID) bool {
		_, counted := attempt.Pods[string(uid)]
		return counted
	}) {
		evictions++
	}
	if evictions >= maxEvictions {
		why := fmt.Sprintf("a kubelet evicted its pod %d times during its soak", evictions)
		return p.fail(failure{reason: v1alpha1.ReasonSoakFailed, why: why, placed: true})
	}
	return p.save(nil, func(next *record.Context) {
		p.becomeUnready(next.Attempt, 0)
		next.Attempt.Pods, next.Attempt.Evictions = left, evictions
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
		found := p.checkSoak(checks.Soak{End: p.Now.Add(time.Second)})
		results = found.checks
		if found.acts() || results.First(v1alpha1.CheckFailed) != nil || results.First(v1alpha1.CheckWaiting) != nil {
			return found
		}
	}
	return p.save(nil, func(next *record.Context) {
		id := next.Attempt.Change.ID
		next.Outcomes = slices.DeleteFunc(next.Outcomes, func(outcome record.Outcome) bool { return outcome.ID == id })
		next.Checks = results.Statuses()
		endAttempt(next, false)
	})
}

// crashedPod finds a pod that has crashed since the revision became ready.
func (p *planner) crashedPod() (inventory.Pod, bool) {
	if attempt := p.Attempt(); attempt.InSoak() {
		for _, pod := range situation.PodsOf(p.Pods, p.Workloads) {
			if pod.Crashes() > attempt.Pods[string(pod.UID)] && !pod.Ending() {
				return pod, true
			}
		}
	}
	return inventory.Pod{}, false
}

package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// failedLeaderRecheck is how often a revision that has failed, and cannot go back, is asked for its Lease.
const failedLeaderRecheck = time.Minute

func (p *planner) readLeases(needed bool) findings {
	var namespaces []string
	for _, w := range p.Workloads {
		namespaces = append(namespaces, w.Namespace)
	}
	return do(action.ReadLeases{Namespaces: slices.Compact(slices.Sorted(slices.Values(namespaces))), Needed: needed})
}

// noteLeaders finds out whether the pods that are about to end hold a Lease.
func (p *planner) noteLeaders(next *record.Attempt) findings {
	pods, since := situation.PodsOf(p.Pods, p.Workloads), p.Record.ReadySince
	if asleep := p.Record.Sleep; since.IsZero() && asleep != nil {
		since = asleep.Since.Add(-time.Minute) // a migrated record knows only that it ran before it fell asleep
	}
	switch earlier := p.Attempt(); {
	case earlier != nil && earlier.Leaders != nil:
		next.Leaders = earlier.Leaders // those that never led say nothing about what a controller needs
		return findings{}
	case len(pods) == 0 && (since.IsZero() || p.Record.ReadyVersion == ""):
	case p.Facts.Leases == nil || p.Facts.Leases.Problem != "":
		return p.readLeases(true)
	default:
		next.Leaders = cmp.Or(checks.FindLeaders(*p.Facts.Leases, pods),
			checks.FindEarlierLeaders(*p.Facts.Leases, p.Workloads, since, p.HasOwnNamespace()))
	}
	if known := p.Record.Leaders; known != nil && slices.Contains(known.Revisions, p.Record.Revision.ID()) {
		next.Leaders = cmp.Or(next.Leaders, known)
	}
	return findings{}
}

// rememberLeaders notes that the record's revision leads, and forgets those that cannot come back.
func rememberLeaders(next *record.Context, leaders record.Leaders) {
	leaders.Revisions = []string{next.Revision.ID()}
	if good := next.LastKnownGood; good != nil && next.Leaders != nil && good.ID() != next.Revision.ID() &&
		slices.Contains(next.Leaders.Revisions, good.ID()) {
		leaders.Revisions = append(leaders.Revisions, good.ID())
	}
	next.Leaders = &leaders
}

// checkLeader keeps a revision from being ready until its pods hold Leases, or it passes the probe.
func (p *planner) checkLeader(h situation.Health) (checks.Results, findings) {
	attempt := p.Attempt()
	if attempt.Leaders == nil || !h.Ready || !p.WantsPods() {
		return nil, findings{}
	}
	if p.Facts.Leases == nil {
		return nil, p.readLeases(false)
	}
	pods := slices.DeleteFunc(situation.PodsOf(p.Pods, p.Workloads), inventory.Pod.Ending)
	result := checks.Leader(*attempt.Leaders, *p.Facts.Leases, pods)
	probed := attempt.Probe != nil && attempt.Probe.State == v1alpha1.CheckPassing
	if result.State == v1alpha1.CheckPassing || probed {
		return nil, findings{}
	}
	if attempt.HasFailed() {
		result.Wake = p.Now.Add(failedLeaderRecheck)
		return checks.Results{result}, findings{}
	}
	if attempt.Probe != nil {
		return checks.Results{result, checks.ProbeEnded(*attempt.Probe)}, wakeAt(checks.NextPoll(time.Time{}, p.Now))
	}
	var started time.Time
	for _, pod := range pods {
		started = timing.Latest(started, pod.LastStart)
	}
	result.Wake = checks.NextPoll(started, p.Now)
	// Only a controller that has given up leader election needs the probe, so the old Lease may run out first.
	patience := min(2*attempt.Leaders.LeaseDuration, policy.Deadline(p.Class)/4)
	if policy.Checks(p.Class).Probe == nil || p.Now.Before(started.Add(patience)) {
		return checks.Results{result}, findings{}
	}
	// In a soak, a controller that does no work must not be left in place for the whole deadline.
	var timeout time.Duration
	if p.soakLength() > 0 && patience >= attempt.Leaders.LeaseDuration {
		timeout = policy.ProbeTimeout(p.Class)
	}
	_, probing := p.probeAttempt(started, timeout)
	return checks.Results{result}, probing
}

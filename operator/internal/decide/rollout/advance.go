package rollout

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// advance lets each release into every wave that it has earned, and describes those that matter:
// the newest of each channel, and any other that somebody waits for.
func (d *decider) advance(valid bool) (rollouts []v1alpha1.RolloutStatus) {
	census := newCensus(d)
	newest := map[string]bool{}
	for i, release := range slices.Backward(d.next.Versions) {
		isNewest := release.Offered && !newest[release.Channel]
		if !release.Offered || (release.Complete && !isNewest) {
			continue
		}
		newest[release.Channel] = true
		tallies := census.count(release)
		status := d.advanceOne(&d.next.Versions[i], tallies, valid)
		if isNewest || (status.State == v1alpha1.RolloutProgressing && slices.ContainsFunc(tallies, tally.waiting)) {
			rollouts = append(rollouts, status)
		}
	}
	if last := len(d.next.Settings) - 1; last >= 0 {
		status := d.advanceOne(&d.next.Settings[last], census.count(d.next.Settings[last]), valid)
		if status.State != v1alpha1.RolloutComplete {
			rollouts = append(rollouts, status)
		}
	}
	return rollouts
}

func (d *decider) advanceOne(release *record.Release, tallies []tally, valid bool) v1alpha1.RolloutStatus {
	status := v1alpha1.RolloutStatus{Version: release.Subject, Channel: release.Channel, State: v1alpha1.RolloutComplete}
	halted := d.next.Halted(release.Subject)
	blocked := false
	for i, wave := range d.waves {
		progress := tallies[i].status(wave.Name)
		switch {
		case release.HasReached(wave.Name):
		case halted:
			progress.WaitingFor = "a retry or a newer release"
		case blocked:
			progress.WaitingFor = "earlier waves"
		case !valid:
			progress.WaitingFor, blocked = "the class to be corrected", true
		default:
			progress.WaitingFor, progress.NeedsApproval = d.obstacle(release.Subject, i, tallies)
			if blocked = progress.WaitingFor != ""; !blocked {
				release.Reached = append(slices.Clip(release.Reached), wave.Name)
			}
		}
		if progress.Reached = release.HasReached(wave.Name); progress.Reached && !halted {
			progress.WaitingFor, progress.Namespaces = d.pending(release.Subject, wave, tallies[i])
		}
		if progress.WaitingFor != "" && status.State == v1alpha1.RolloutComplete {
			status.State = v1alpha1.RolloutProgressing
			status.Message = fmt.Sprintf("wave %s waits for %s", wave.Name, progress.WaitingFor)
		}
		status.Waves = append(status.Waves, progress)
	}
	if halted {
		status.State, status.Message = v1alpha1.RolloutHalted, d.next.Halts[release.Subject]
	} else if !blocked {
		release.Complete, release.Reached = true, nil
	}
	return status
}

// obstacle says what keeps a subject out of the wave at position next, if anything, and whether
// an approval would end that.
func (d *decider) obstacle(subject string, next int, tallies []tally) (waitingFor string, approvable bool) {
	wave := d.waves[next]
	approved := policy.Approved(d.Class, wave.Name, subject)
	if next > 0 {
		if !AllReported(d.Members) {
			return "every Context to be looked at", false
		}
		for i, earlier := range tallies[:next] {
			if len(earlier.behind)+len(earlier.soaking) > 0 {
				return "wave " + d.waves[i].Name, false
			}
		}
		if before := tallies[next-1]; before.total > 0 && before.proven == 0 && !approved {
			return fmt.Sprintf("approval, because no Context of wave %s has proved it", d.waves[next-1].Name), true
		}
	}
	if wave.Approval == v1alpha1.ApprovalManual && !approved {
		return "approval", true
	}
	return "", false
}

// pending says what a wave that has been reached still waits for.
func (d *decider) pending(subject string, wave v1alpha1.Wave, count tally) (waitingFor string, namespaces []string) {
	switch {
	case len(count.behind) == 0 && len(count.soaking) == 0:
		return "", nil
	case len(count.behind) == 0:
		return fmt.Sprintf("its soak of %s", policy.Duration(wave.Soak)), firstNames(count.soaking)
	case d.next.Shared.Refused[subject] != nil:
		waitingFor = "a refusal to be resolved: " + d.next.Shared.Refused[subject].Message
	case d.next.Shared.NotReady != "":
		waitingFor = "shared workloads: " + d.next.Shared.NotReady
	case policy.Rollout(d.Class).Hold:
		waitingFor = "spec.rollout.hold to be lifted"
	default:
		waitingFor = "its Contexts to swap and become ready"
	}
	return waitingFor, firstNames(count.behind)
}

func firstNames(names []string) []string { return names[:min(len(names), policy.MaxNames)] }

package rollout

import (
	"cmp"
	"fmt"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// describe gives the status of one release.
func (d *decider) describe(p *progress) v1alpha1.RolloutStatus {
	subject := p.release.ID
	status := v1alpha1.RolloutStatus{
		Version: subject,
		Kind:    string(p.release.Kind),
		Channel: p.release.Channel,
		State:   v1alpha1.RolloutComplete,
	}
	halted := d.next.Halted(subject)
	for i, wave := range d.waves {
		entry := p.counts[i].status(wave.Name)
		if waits := p.waits[i]; waits != nil {
			entry.WaitingFor = waits.Message
			entry.Unproved = waits.Reason == reasonUnproved
			entry.NeedsApproval = entry.Unproved || waits.Reason == v1alpha1.ReasonWaitingForApproval
		}
		entry.Reached = p.release.HasReached(wave.Name)
		if entry.Reached && !halted {
			entry.WaitingFor, entry.Namespaces = d.pending(subject, wave, p.counts[i])
		}
		if entry.WaitingFor != "" && status.State == v1alpha1.RolloutComplete {
			status.State = v1alpha1.RolloutProgressing
			status.Message = fmt.Sprintf("wave %s waits for %s", wave.Name, entry.WaitingFor)
		}
		status.Waves = append(status.Waves, entry)
	}
	switch obstacle := d.next.Obstacle(subject); {
	case halted:
		status.State, status.Message = v1alpha1.RolloutHalted, d.next.Halts[subject].Message
	case obstacle.IsHold():
		status.State, status.Message = v1alpha1.RolloutProgressing, obstacle.Message
	case obstacle != nil:
		status.State, status.Message = v1alpha1.RolloutRefused, obstacle.Message
	case status.State == v1alpha1.RolloutComplete:
		if why := failedEverywhere(p.counts); why != "" {
			status.State, status.Message = v1alpha1.RolloutFailed, why
		}
	}
	return status
}

// failedEverywhere says where and why a release failed, if it worked in no namespace that tried it.
// A single namespace whose own values or pin may be the cause is not enough to say so.
func failedEverywhere(counts []waveCounts) string {
	var all waveCounts
	for _, wave := range counts {
		all.succeeded, all.doubtful = all.succeeded+wave.succeeded, all.doubtful+wave.doubtful
		all.unable, all.why = append(all.unable, wave.unable...), cmp.Or(all.why, wave.why)
	}
	if all.succeeded > 0 || len(all.unable) == 0 || (len(all.unable) == 1 && all.doubtful == 1) {
		return ""
	}
	return fmt.Sprintf("it failed in every namespace that tried it, which is %s: %s", policy.Some(all.unable), all.why)
}

// pending says what a wave that has been reached still waits for.
func (d *decider) pending(
	subject string, wave v1alpha1.Wave, counts waveCounts,
) (waitingFor string, namespaces []string) {
	switch {
	case !counts.waiting():
		return "", nil
	case len(counts.behind) == 0:
		return fmt.Sprintf("its soak of %s", policy.Duration(wave.Soak)), firstNames(counts.soaking)
	case d.next.Shared.Refused[subject] != nil && !d.next.Shared.Refused[subject].IsHold():
		waitingFor = "a refusal to be resolved: " + d.next.Shared.Refused[subject].Message
	case d.next.Shared.NotReady != "":
		waitingFor = "shared workloads: " + d.next.Shared.NotReady
	case policy.Rollout(d.Class).Hold:
		waitingFor = "spec.rollout.hold to be lifted"
	default:
		waitingFor = "its Contexts to swap and become ready"
	}
	return waitingFor, firstNames(counts.behind)
}

func firstNames(names []string) []string { return names[:min(len(names), policy.MaxNames)] }

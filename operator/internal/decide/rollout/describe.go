package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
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
	halted, nobodyWaits := d.next.Halted(subject), false
	for i, wave := range d.waves {
		entry := p.counts[i].status(wave.Name)
		entry.Reached = p.release.HasReached(wave.Name)
		waits := p.waits[i]
		if entry.Reached && !halted {
			pending, namespaces := d.pending(subject, wave, &p.counts[i])
			waits, entry.Namespaces = cmp.Or(waits, pending), namespaces
		}
		if p.release.InFirstSoak(wave.Name) {
			entry.Canaries = p.release.FirstSoak.Namespaces()
		}
		// An approval is asked for only once it would let somebody in. The wave stays closed until then.
		if isApproval(waits) && p.release.Started() && !slices.ContainsFunc(p.counts[i:], waveCounts.hasMembers) {
			nobodyWaits = waits.Reason != reasonUnproved || len(p.counts[max(i-1, 0)].provedButAway) > 0
			waits = forWave(strings.Replace(waits.Message, "approval", "proof", 1))
		}
		if nobodyWaits {
			waits = nil
		}
		if waits != nil {
			entry.WaitingFor = conditions.Shorten(waits.Message, conditions.MaxMessage/2)
			entry.Unproved, entry.NeedsApproval = waits.Reason == reasonUnproved, isApproval(waits)
			entry.Reached = entry.Reached && !entry.NeedsApproval
		}
		if waits != nil && status.State == v1alpha1.RolloutComplete {
			status.State = v1alpha1.RolloutProgressing
			status.Message = fmt.Sprintf("wave %s waits for %s", wave.Name, entry.WaitingFor)
			status.Command = d.commandFor(subject, entry, waits)
			if waits.Reason == v1alpha1.ReasonRolloutFailed {
				status.State, status.Message = v1alpha1.RolloutFailed, waits.Message
			}
		}
		status.Waves = append(status.Waves, entry)
	}
	switch obstacle := d.next.Obstacle(subject); {
	case halted:
		status.State, status.Message = v1alpha1.RolloutHalted, d.next.Halts[subject].Message
		status.Command = command.Retry(d.Class.Name, subject)
	case obstacle.IsHold():
		status.State, status.Message = v1alpha1.RolloutProgressing, obstacle.Message
		status.Command = command.LiftHold(d.Class.Name)
	case obstacle != nil:
		status.State, status.Message, status.Command = v1alpha1.RolloutRefused, obstacle.Message, ""
	case status.State == v1alpha1.RolloutComplete:
		if why := failedEverywhere(p.counts); why != "" {
			status.State, status.Message = v1alpha1.RolloutFailed, why
			status.Command = command.Retry(d.Class.Name, subject)
		}
	}
	return status
}

func isApproval(waits *conditions.Obstacle) bool {
	return waits != nil && (waits.Reason == reasonUnproved || waits.Reason == v1alpha1.ReasonWaitingForApproval)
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

// commandFor gives the command that ends a wave's wait, or "" if it ends by itself.
func (d *decider) commandFor(subject string, wave v1alpha1.WaveStatus, waits *conditions.Obstacle) string {
	switch {
	case wave.NeedsApproval:
		return command.Approve(d.Class.Name, wave.Name, subject)
	case waits.Reason == v1alpha1.ReasonRolloutFailed:
		return command.Retry(d.Class.Name, subject)
	case waits.IsHold():
		return command.LiftHold(d.Class.Name)
	}
	return ""
}

// pending says what a wave that has been reached still waits for, and in which namespaces.
func (d *decider) pending(subject string, wave v1alpha1.Wave, counts *waveCounts) (*conditions.Obstacle, []string) {
	switch {
	case !counts.waiting():
		return nil, nil
	case len(counts.settling) > 0:
		return forWave("a rollback to show whether the change is to blame"), firstNames(counts.settling)
	case len(counts.behind) == 0:
		return d.awaitedSoak(counts, fmt.Sprintf("its soak of %s", policy.Duration(wave.Soak))),
			firstNames(counts.soaking)
	}
	waits, _ := d.awaitedSwap(subject, "its Contexts to swap and become ready")
	return waits, firstNames(counts.behind)
}

func (d *decider) awaitedSoak(counts *waveCounts, soak string) *conditions.Obstacle {
	if counts.inconclusive != "" {
		soak += ", which cannot pass yet, because " + counts.inconclusive
	}
	return forWave(soak)
}

// awaitedSwap says what keeps all Contexts from a change, or else uses the given words.
func (d *decider) awaitedSwap(subject, otherwise string) (_ *conditions.Obstacle, byClass bool) {
	switch shared := d.next.Shared; {
	case shared.Refused[subject] != nil && !shared.Refused[subject].IsHold():
		return forWave("a refusal to be resolved: " + shared.Refused[subject].Message), true
	case shared.NotReady != "":
		return forWave("shared workloads: " + shared.NotReady), true
	case shared.Awaits() != "":
		return forWave(shared.Awaits()), true
	case policy.Rollout(d.Class).Hold:
		return conditions.Waiting(v1alpha1.ReasonRolloutHeld, "spec.rollout.hold to be lifted"), true
	}
	return forWave(otherwise), false
}

func firstNames(names []string) []string { return names[:min(len(names), policy.MaxNames)] }

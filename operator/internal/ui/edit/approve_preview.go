package edit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// confirmApproval refuses a halted version, because its approval would take effect unnoticed after a retry.
func (e Editor) confirmApproval(class *v1alpha1.ControllerClass, a v1alpha1.Approval) error {
	if why := explain.HaltOf(class, a.Version); why != "" {
		return fmt.Errorf("%s cannot be approved, because it is halted: %s. To try it again, run: %s", a.Version, why, command.Retry(class.Name, a.Version))
	}
	p := previewApproval(class, a)
	if policy.Approved(class, a.Wave, a.Version) {
		p.tell("It has been approved before, so this changes nothing.")
	}
	warnIfSuspended(&p, class, time.Now())
	return e.confirm(p)
}

func previewApproval(class *v1alpha1.ControllerClass, a v1alpha1.Approval) (p Preview) {
	var moving, skipped, updatedEarlier int32
	var listed, hasEarlier bool
	// A version has a rollout for each channel that lists it, and each counts every Context of a wave.
	for _, rollout := range class.Status.Rollouts {
		at := slices.IndexFunc(rollout.Waves, func(wave v1alpha1.WaveStatus) bool { return wave.Name == a.Wave })
		if rollout.Version != a.Version || at < 0 {
			continue
		}
		wave := rollout.Waves[at]
		moving += wave.Total - wave.Updated - wave.Skipped
		listed, hasEarlier, skipped = true, at > 0, max(0, wave.Total-wave.Updated-moving)
		for _, earlier := range rollout.Waves[:at] {
			updatedEarlier += earlier.Updated
			if earlier.Failed > 0 {
				p.warn("It failed in %s of wave %s.", explain.Count(earlier.Failed, "namespace"), earlier.Name)
			}
		}
		if wave.WaitingFor != "" && !strings.HasPrefix(wave.WaitingFor, "approval") {
			p.warn("Wave %s waits for %s.", a.Wave, wave.WaitingFor)
		}
		if rollout.State == v1alpha1.RolloutRefused || rollout.State == v1alpha1.RolloutFailed {
			p.warn("Its rollout is in the state %s: %s", rollout.State, rollout.Message)
		}
	}
	if !listed {
		p.warn("No rollout of %s is under way. Once one is, wave %s takes it even if no earlier wave could prove it.", a.Version, a.Wave)
		return p
	}
	if hasEarlier && updatedEarlier == 0 {
		p.warn("No canary has proved %s: no namespace of an earlier wave runs it.", a.Version)
	}
	p.tell("This lets %s of wave %s move to %s.", explain.Count(moving, "namespace"), a.Wave, a.Version)
	if skipped > 0 {
		p.tell("It leaves out %d for now, such as those that are paused or pinned.", skipped)
	}
	if following := automaticAfter(class, a); len(following) > 0 {
		p.tell("These waves follow with no further approval: %s.", strings.Join(following, ", "))
	}
	return p
}

// automaticAfter names the waves with Contexts between the approved one and the next that needs an approval.
func automaticAfter(class *v1alpha1.ControllerClass, a v1alpha1.Approval) (names []string) {
	populated := map[string]bool{}
	for _, rollout := range class.Status.Rollouts {
		for _, wave := range rollout.Waves {
			populated[wave.Name] = wave.Total > 0
		}
	}
	waves := policy.Waves(class)
	for _, wave := range waves[slices.IndexFunc(waves, func(wave v1alpha1.Wave) bool { return wave.Name == a.Wave })+1:] {
		if wave.Approval == v1alpha1.ApprovalManual && !policy.Approved(class, wave.Name, a.Version) {
			break
		}
		if populated[wave.Name] {
			names = append(names, wave.Name)
		}
	}
	return names
}

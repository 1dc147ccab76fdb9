package edit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// confirmApproval refuses a halted version, because its approval would take effect unnoticed after a retry.
func (e Editor) confirmApproval(ctx context.Context, class *v1alpha1.ControllerClass, a v1alpha1.Approval) error {
	if why := explain.HaltOf(class, a.Version); why != "" {
		return fmt.Errorf("%s cannot be approved, because it is halted: %s. To try it again, run: %s",
			a.Version, why, command.Retry(class.Name, a.Version))
	}
	// Without them, the class's counts must do.
	members, _ := e.listContexts(ctx, client.MatchingFields{"metadata.name": class.Name})
	p := previewApproval(class, members, a)
	if policy.Approved(class, a.Wave, a.Version) {
		p.tell("It has been approved before, so this changes nothing.")
	}
	warnIfSuspended(&p, class, time.Now())
	return e.confirm(p)
}

func previewApproval(class *v1alpha1.ControllerClass, members []*v1alpha1.Context, a v1alpha1.Approval) (p Preview) {
	var moving, skipped int32
	var listed, hasEarlier, ranEarlier, unproved bool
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
			ranEarlier = ranEarlier || hasRun(earlier, members)
			if earlier.Failed > 0 {
				p.warn("It failed in %s of wave %s.", explain.Count(earlier.Failed, "namespace"), earlier.Name)
			}
		}
		unproved = unproved || wave.Unproved
		if wave.WaitingFor != "" && !wave.NeedsApproval {
			p.warn("Wave %s waits for %s.", a.Wave, wave.WaitingFor)
		}
		if rollout.State == v1alpha1.RolloutRefused || rollout.State == v1alpha1.RolloutFailed {
			p.warn("Its rollout is in the state %s: %s", rollout.State, rollout.Message)
		}
	}
	if !listed {
		p.warn("No rollout of %s is under way. Once one is, wave %s takes it even if no earlier wave could prove it.",
			a.Version, a.Wave)
		return p
	}
	if hasEarlier && !ranEarlier {
		p.warn("No canary has proved %s: no namespace of an earlier wave runs it.", a.Version)
	} else if unproved {
		p.warn("No canary has proved %s: no namespace of the wave before has run it through its soak.", a.Version)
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

// hasRun leaves out sleepers, which a wave counts as updated although they have not started the release.
func hasRun(wave v1alpha1.WaveStatus, members []*v1alpha1.Context) bool {
	var notStarted int32
	for _, c := range members {
		if c.Status.Wave == wave.Name && c.Status.Phase == v1alpha1.PhaseSleeping &&
			c.Status.CurrentVersion != c.Status.TargetVersion {
			notStarted++
		}
	}
	return wave.Updated > notStarted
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
	for _, wave := range waves[slices.IndexFunc(waves, func(wave v1alpha1.Wave) bool { return wave.Name == a.Wave })+
		1:] {
		if wave.Approval == v1alpha1.ApprovalManual && !policy.Approved(class, wave.Name, a.Version) {
			break
		}
		if populated[wave.Name] {
			names = append(names, wave.Name)
		}
	}
	return names
}

package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// confirmApproval refuses a halted version, because its approval would take effect unnoticed after a retry.
func (e Editor) confirmApproval(ctx context.Context, class *v1alpha1.ControllerClass, a v1alpha1.Approval) error {
	if why := explain.HaltOf(class, a.Version); why != "" {
		return fmt.Errorf("%s cannot be approved, because it is halted: %s. To try it again, run: %s",
			a.Version, why, command.Retry(class.Name, a.Version))
	}
	var p Preview
	if policy.Approved(class, a.Wave, a.Version) {
		p.tell("It has been approved before, so this changes nothing.")
		return e.confirm(p)
	}
	members, err := e.contextsOf(ctx, class)
	// What the class itself holds back is said once, and not for each of its Contexts.
	free := &v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{TenantMay: class.Spec.TenantMay}}
	all := predict(members, e.known(ctx, ""), func(in *gate.Input) { in.Class = free }, time.Now())
	p = previewApproval(class, all, a)
	if err != nil {
		p.warn("It is not known whether a pause or a window holds some of them back: %v", err)
	}
	return e.confirm(p)
}

// waveOutlook counts the Contexts of a wave that an approval concerns.
type waveOutlook struct {
	// headed are to take the change, and skipped are those of them that the rollout skips for now.
	headed, skipped int32
	// left are not to take it.
	left int32
	// waits is true if something other than the approval keeps the change out of the wave.
	waits bool
}

func previewApproval(class *v1alpha1.ControllerClass, members predictions, a v1alpha1.Approval) (p Preview) {
	var outlook waveOutlook
	var listed, hasEarlier, ranEarlier bool
	var unproved string
	// A version has a rollout for each channel that lists it, and each counts every Context of a wave.
	for _, rollout := range class.Status.Rollouts {
		at := slices.IndexFunc(rollout.Waves, func(wave v1alpha1.WaveStatus) bool { return wave.Name == a.Wave })
		if rollout.Version != a.Version || at < 0 {
			continue
		}
		wave := rollout.Waves[at]
		outlook.add(wave)
		listed, hasEarlier = true, at > 0
		for _, earlier := range rollout.Waves[:at] {
			ranEarlier = ranEarlier || hasRun(earlier, members)
			if earlier.Failed > 0 {
				p.warn("It failed in %s of wave %s.", explain.Count(earlier.Failed, "namespace"), earlier.Name)
			} else if earlier.Failure != "" {
				p.warn("It failed %s", earlier.Failure)
			}
		}
		if wave.Unproved {
			unproved = wave.WaitingFor
		}
		if wave.WaitingFor != "" && !wave.NeedsApproval {
			p.warn("Wave %s waits for %s.", a.Wave, wave.WaitingFor)
			outlook.waits = outlook.waits || !wave.Reached
		}
		if rollout.State == v1alpha1.RolloutRefused || rollout.State == v1alpha1.RolloutFailed {
			p.warn("Its rollout is in the state %s: %s", rollout.State, rollout.Message)
		}
	}
	switch {
	case !listed:
		p.warn("No rollout of %s is under way. Once one is, wave %s takes it even if no earlier wave could prove it.",
			a.Version, a.Wave)
		return p
	case hasEarlier && !ranEarlier:
		p.warn("No canary has proved %s: no namespace of an earlier wave runs it.", a.Version)
	case unproved != "":
		p.warn("This goes ahead without the usual proof. Wave %s waits for %s.", a.Wave, unproved)
	}
	p.tellWhoMoves(class, members, a, outlook)
	if following := automaticAfter(class, a); len(following) > 0 {
		p.tell("These waves follow with no further approval: %s.", strings.Join(following, ", "))
	}
	return p
}

func (o *waveOutlook) add(wave v1alpha1.WaveStatus) {
	o.headed += wave.Total - wave.Updated - wave.Skipped
	for _, skipped := range wave.SkippedBecause {
		if skipped.Later {
			o.headed, o.skipped = o.headed+skipped.Contexts, o.skipped+skipped.Contexts
		}
	}
	o.left = max(0, wave.Total-wave.Updated-o.headed)
}

func (p *Preview) tellWhoMoves(
	class *v1alpha1.ControllerClass, members predictions, a v1alpha1.Approval, outlook waveOutlook,
) {
	// A rollout learns that a window holds a Context back only once the change has reached it, so the gate is asked.
	_, notVersion := channel.Canonical(a.Version)
	held := members.where(func(one prediction) bool {
		status := one.context.Status
		headed := status.TargetVersion == a.Version && status.CurrentVersion != a.Version ||
			notVersion != nil && meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionUpToDate)
		return cmp.Or(status.Wave, a.Wave) == a.Wave && headed && explain.WhyChangeWaits(one.after, record.Admin) != ""
	})
	later := min(int32(len(held)), outlook.headed)
	if p.warnOfHolds(class) || outlook.waits {
		p.Caveat = nothingMoves
		p.tell("Once that ends, %s of wave %s will move to %s with no further approval.",
			explain.Count(outlook.headed-later, "namespace"), a.Wave, a.Version)
	} else {
		later = max(later, outlook.skipped)
		p.tell("This lets %s of wave %s move to %s.", explain.Count(outlook.headed-later, "namespace"),
			a.Wave, a.Version)
	}
	switch {
	case len(held) > 0:
		p.tell("%s will follow later, with no further approval. For %s: %s", explain.Count(later, "more namespace"),
			held[0].context.Namespace, explain.WhyChangeWaits(held[0].after, record.Admin))
	case later > 0:
		p.tell("%s will follow later, with no further approval.", explain.Count(later, "more namespace"))
	}
	if outlook.left > 0 {
		p.tell("It leaves out %d, such as those that are pinned.", outlook.left)
	}
}

// hasRun leaves out sleepers, which a wave counts as updated although they have not started the release.
func hasRun(wave v1alpha1.WaveStatus, members predictions) bool {
	var notStarted int32
	for _, one := range members {
		if c := one.context; c.Status.Wave == wave.Name && c.Status.Phase == v1alpha1.PhaseSleeping &&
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

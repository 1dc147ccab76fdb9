package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Approve lets a version, or another change of the admin's, into a wave. What the approval leaves empty is
// taken from what the class's status says is waiting. It returns the whole approval.
func (e Editor) Approve(
	ctx context.Context, class *v1alpha1.ControllerClass, a v1alpha1.Approval,
) (v1alpha1.Approval, error) {
	// Completed once only, so that a conflict cannot turn it into an approval of something newer.
	a, err := complete(class, a)
	if err != nil {
		return a, err
	}
	return a, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var live v1alpha1.ControllerClass
		if err := e.Client.Get(ctx, client.ObjectKeyFromObject(class), &live); err != nil {
			return err
		}
		if err := e.confirmApproval(ctx, &live, a); err != nil {
			return err
		}
		live.DeepCopyInto(class)
		if policy.Approved(class, a.Wave, a.Version) {
			return nil
		}
		class.Spec.Rollout = cmp.Or(class.Spec.Rollout, &v1alpha1.Rollout{})
		if len(class.Spec.Rollout.Approved) >= maxApprovals {
			class.Spec.Rollout.Approved = slices.DeleteFunc(class.Spec.Rollout.Approved,
				func(old v1alpha1.Approval) bool { return !stillMatters(&live, old) })
		}
		if len(class.Spec.Rollout.Approved) >= maxApprovals {
			return fmt.Errorf("class %s has %d approvals, which is the limit, and each may still be needed; "+
				"remove some from spec.rollout.approved", class.Name, maxApprovals)
		}
		class.Spec.Rollout.Approved = append(class.Spec.Rollout.Approved, a)
		return e.write(func(w client.Writer) error {
			return w.Patch(ctx, class, client.MergeFromWithOptions(&live, client.MergeFromWithOptimisticLock{}))
		})
	})
}

// maxApprovals is the schema's limit.
const maxApprovals = 256

// stillMatters is false for an approval whose wave is gone, and for one whose version or settings have
// been superseded and are neither rolled out nor run.
func stillMatters(class *v1alpha1.ControllerClass, a v1alpha1.Approval) bool {
	version, _ := channel.Canonical(a.Version) // empty for another change's id
	subject, status := cmp.Or(version, a.Version), class.Status
	switch {
	case !slices.ContainsFunc(policy.Waves(class), func(wave v1alpha1.Wave) bool { return wave.Name == a.Wave }):
		return false
	case slices.ContainsFunc(status.Rollouts, func(r v1alpha1.RolloutStatus) bool { return r.Version == subject }),
		slices.ContainsFunc(status.Versions, func(count v1alpha1.VersionCount) bool {
			return count.Version == subject
		}):
		return true
	}
	if version == "" {
		return status.Settings == "" || subject == status.Settings
	}
	return channel.Compare(subject, status.ReleasedVersion) >= 0
}

func complete(class *v1alpha1.ControllerClass, a v1alpha1.Approval) (v1alpha1.Approval, error) {
	var waves []string
	for _, wave := range policy.Waves(class) {
		waves = append(waves, wave.Name)
	}
	if a.Wave != "" && !slices.Contains(waves, a.Wave) {
		return a, fmt.Errorf("class %s has no wave %q; its waves are: %s",
			class.Name, a.Wave, strings.Join(waves, ", "))
	}
	if a.Version != "" {
		subject, err := subjectOf(class, a.Version)
		if err != nil {
			return a, err
		}
		a.Version = subject
	}
	if a.Wave != "" && a.Version != "" {
		return a, nil
	}

	candidates := slices.DeleteFunc(waiting(class), func(w v1alpha1.Approval) bool {
		return a.Wave != "" && w.Wave != a.Wave || a.Version != "" && w.Version != a.Version
	})
	switch len(candidates) {
	case 0:
		return a, fmt.Errorf("nothing like that waits for approval in class %s; to approve ahead of time, "+
			"name both the wave and the version", class.Name)
	case 1:
		return candidates[0], nil
	}
	var choices []string
	for _, c := range candidates {
		choices = append(choices, fmt.Sprintf("%s for wave %s", c.Version, c.Wave))
	}
	return a, fmt.Errorf("several wait for approval, so name the wave and the version: %s", strings.Join(choices, "; "))
}

func waiting(class *v1alpha1.ControllerClass) []v1alpha1.Approval {
	var all []v1alpha1.Approval
	for _, rollout := range class.Status.Rollouts {
		for _, wave := range rollout.Waves {
			a := (v1alpha1.Approval{Wave: wave.Name, Version: rollout.Version})
			if wave.NeedsApproval && !slices.Contains(all, a) {
				all = append(all, a)
			}
		}
	}
	return all
}

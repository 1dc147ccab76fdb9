package rollout

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// sharedVersionMessage says why the shared objects are not at the released version, and is empty if they are.
func (r Report) sharedVersionMessage(released string) string {
	state := r.Record.Shared
	from := state.From.Version
	if from == released || from == "" {
		return ""
	}
	if channel.Compare(from, released) < 0 {
		return fmt.Sprintf("version %s has no shared objects, so they stay those of version %s", released, from)
	}
	return fmt.Sprintf("the shared objects are still those of version %s, which %s, because %s",
		from, r.whyNotReleased(from), r.whySharedStay(from, released))
}

func (r Report) whyNotReleased(version string) string {
	switch {
	case r.Record.Halted(version):
		return "is halted"
	case policy.Excludes(r.Class, version):
		return "allowedVersions excludes"
	}
	return "is no longer released"
}

func (r Report) whySharedStay(from, released string) string {
	limit := r.Record.Catalog.Packages[from].DowngradeTo
	permitted, _ := channel.ParseRange(limit) // the package was refused if its range cannot be read
	var users []string
	for _, member := range r.Members {
		if member.Running.Version == from || member.Soaked.Version == from {
			users = append(users, member.Namespace)
		}
	}
	leaves := r.Record.Halted(from) || policy.Excludes(r.Class, from)
	switch {
	case released == "":
		return "no other version is released and can be applied"
	case !permitted.Contains(released) && limit != "":
		return fmt.Sprintf("its downgradeTo (%s) does not permit version %s; release a newer version", limit, released)
	case !leaves && policy.Rollout(r.Class).Hold:
		return "spec.rollout.hold is set"
	case !leaves && len(users) > 0:
		return fmt.Sprintf("it still runs in %s; exclude it with allowedVersions to take them back", policy.Some(users))
	case r.Record.Shared.Head == released:
		return fmt.Sprintf("version %s has none", released)
	}
	return fmt.Sprintf("those of version %s are not applied yet", released)
}

// rolloutsWithShared calls nothing complete whose shared objects are on trial, or have a Job that has failed. The
// waves do not show that where a change concerns no copy.
func (r Report) rolloutsWithShared() []v1alpha1.RolloutStatus {
	rollouts, state := slices.Clone(r.Rollouts), r.Record.Shared
	var onTrial string
	if state.Awaits() != "" && !r.Record.Halted(state.Trial.Change.ID) {
		onTrial = state.Trial.Change.ID
		if !slices.ContainsFunc(rollouts, func(other v1alpha1.RolloutStatus) bool { return other.Version == onTrial }) {
			rollouts = append(rollouts, v1alpha1.RolloutStatus{
				Version: onTrial, Kind: string(state.Trial.Change.Kind), State: v1alpha1.RolloutComplete,
			})
		}
	}
	for i := range rollouts {
		switch rollout := &rollouts[i]; {
		case rollout.State != v1alpha1.RolloutComplete:
		case rollout.Version == onTrial:
			rollout.State, rollout.Message = v1alpha1.RolloutProgressing, "it waits for "+state.Awaits()
		case rollout.Version == state.From.Version && r.FailedJob != "":
			rollout.State = v1alpha1.RolloutFailed
			rollout.Message = conditions.Shorten(r.FailedJob, conditions.MaxMessage)
		}
	}
	return rollouts
}

package rollout

import (
	"fmt"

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

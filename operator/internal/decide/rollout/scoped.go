package rollout

import (
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// offerScoped begins a rollout for each scoped change that a Context waits for, and ends those that
// none waits for or tries any more. So undoing an edit also ends its halt.
func (d *decider) offerScoped() {
	live := map[string]bool{}
	for _, member := range d.Members {
		for _, change := range member.Wants {
			live[change.ID] = true
			if d.next.ScopedRelease(change.ID) == nil {
				d.next.Scoped = append(d.next.Scoped, record.Release{Change: change, Offered: true})
			}
		}
		for _, id := range member.Examines {
			live[id] = true
		}
		for _, change := range member.Tries {
			live[change.ID] = true
		}
	}
	if !AllReported(d.Members) {
		return
	}
	d.next.Scoped = slices.DeleteFunc(d.next.Scoped, func(release record.Release) bool { return !live[release.ID] })
	maps.DeleteFunc(d.next.Halts, func(id string, halt record.Halt) bool { return halt.Kind.IsScoped() && !live[id] })
}

// followIgnoreRules lets the shared objects lose an ignore rule, which may restart their workloads,
// when the first wave does.
func (d *decider) followIgnoreRules(valid bool) {
	if !valid {
		return
	}
	waits := slices.ContainsFunc(d.next.Scoped, func(release record.Release) bool {
		return release.Kind == record.ChangeIgnoreRules && (!release.Started() || d.next.Halted(release.ID))
	})
	undecided := slices.ContainsFunc(d.Members, func(member Member) bool {
		return member.Unreported || len(member.Examines) > 0
	})
	if waits || undecided || policy.Rollout(d.Class).Hold {
		d.next.Shared.Ignore = d.next.Shared.Ignore.With(d.Class)
	} else {
		d.next.Shared.Ignore = d.Class.Spec.Ignore
	}
}

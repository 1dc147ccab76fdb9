package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// offerScoped begins a rollout for each scoped change that a Context waits for, and ends those that
// none waits for or tries any more. So undoing an edit also ends its halt.
func (d *decider) offerScoped() {
	live := map[string]bool{}
	for _, member := range d.Members {
		for _, change := range member.Wants {
			live[change.ID] = true
			if d.next.ScopedRelease(change.ID) == nil {
				d.next.Scoped = append(d.next.Scoped, record.Release{Change: change, Offered: true, Since: d.now.UTC()})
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

// editPatience is how long an edit of several namespaces may take to get to the last of them.
const editPatience = 10 * time.Second

// obstacleToPassingOver holds a scoped change back until it is sure not to concern an earlier wave's Contexts.
func (d *decider) obstacleToPassingOver(p *progress, wave int) *conditions.Obstacle {
	if !p.release.Kind.IsScoped() {
		return nil
	}
	// A migrated record may be trying the very same change under another id.
	unknown := func(change record.Change) bool {
		return change.Kind.IsScoped() && d.next.ScopedRelease(change.ID) == nil
	}
	due := p.release.Since.Add(editPatience)
	fresh := p.release.Kind == record.ChangeNamespace && d.now.Before(due) && !d.now.Before(p.release.Since)
	for i, earlier := range d.waves[:wave] {
		for _, member := range d.Members {
			switch {
			case member.Wave != earlier.Name:
			case member.Awaited && member.SkipReason == "" && slices.ContainsFunc(member.Tries, unknown):
				return forWave("wave " + earlier.Name)
			case fresh && p.counts[i].total == 0:
				d.wake = timing.Earliest(d.wake, due)
				return forWave("a few seconds, in case the same edit reaches wave " + earlier.Name)
			}
		}
	}
	return nil
}

// followIgnoreRules lets the shared objects lose an ignore rule, which may restart their workloads,
// when the first wave does. They get it back if that change is halted.
func (d *decider) followIgnoreRules(valid bool) {
	if !valid {
		return
	}
	waits := slices.ContainsFunc(d.next.Scoped, func(release record.Release) bool {
		return release.Kind == record.ChangeIgnoreRules && (!release.Started() || d.next.Halted(release.ID))
	})
	var removed record.IgnoreRules
	removedBefore := d.next.RemovedIgnore.Without(d.Class.Spec.Ignore)
	undecided := false
	for _, member := range d.Members {
		removed = removed.Union(member.Ignore.Without(d.Class.Spec.Ignore))
		if member.Unreported || member.Rebuilding {
			removed = removed.Union(removedBefore)
		}
		undecided = undecided || member.Unreported || len(member.Examines) > 0
	}
	// A migrated record has a rule without paths in place of those that it ran under.
	d.next.RemovedIgnore = removed.Without(record.IgnoreRules{{}})
	if waits || undecided || policy.Rollout(d.Class).Hold {
		d.next.Shared.Ignore = d.next.Shared.Ignore.Union(d.next.RemovedIgnore).With(d.Class)
	} else {
		d.next.Shared.Ignore = d.Class.Spec.Ignore
	}
}

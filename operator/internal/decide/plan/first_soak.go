package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is a Context's part in the implicit canary, which package rollout chooses.

// inFirstSoak gives those of the changes that only a canary of the Context's wave may take so far.
func (p *planner) inFirstSoak(ids []string) (releases []*record.Release) {
	for _, id := range ids {
		release := p.ClassRecord.ReleaseOf(id, p.Choice.Request.Channel)
		if release != nil && release.InFirstSoak(p.Choice.Wave.Name) {
			releases = append(releases, release)
		}
	}
	return releases
}

// broughtBy gives the ids of the admin's changes that an option adds to the last known good revision.
func (p *planner) broughtBy(o situation.Option) []string {
	ids := []string{o.Revision.Version, o.Revision.Settings}
	if p.Record != nil && p.Record.LastKnownGood != nil {
		ids = slices.DeleteFunc(ids, p.Record.LastKnownGood.Subjects().Has)
	}
	for _, change := range append(slices.Clip(o.Carries), o.Change) {
		if change.Kind.IsScoped() {
			ids = append(ids, change.ID)
		}
	}
	return ids
}

// needsFirstSoak is also true for a tenant's own edit or a first start, which waits for nothing but must
// not end as the last known good revision any sooner than a canary would.
func (p *planner) needsFirstSoak(o situation.Option) bool {
	if p.ClassRecord == nil || o.Kind == record.ChangeRollback {
		return false
	}
	ids := p.broughtBy(o)
	for _, change := range p.Attempt().Changes() {
		if change.Kind.IsScoped() {
			ids = append(ids, change.ID)
		}
	}
	return len(p.inFirstSoak(ids)) > 0
}

// awaitCanary asks only about the first such change in the option. Its canary takes the others with it,
// or two changes with different canaries would wait for each other.
func (p *planner) awaitCanary(o situation.Option) findings {
	releases := p.inFirstSoak(slices.DeleteFunc(p.broughtBy(o), p.Record.Revision.Subjects().Has))
	if len(releases) == 0 {
		return findings{}
	}
	release := *releases[0]
	found := findings{pending: p.Choice.Resolver.NotProved(release), firstSoakOf: release.ID}
	if found.pending == nil || !release.FirstSoak.OpenToEmpty {
		return found
	}
	objects, gather := p.managedObjects()
	atStake := slices.ContainsFunc(objects.Objects, func(object *checks.Object) bool { return !object.LeftOut })
	if !gather.acts() && !objects.Loading && objects.Problem == "" && !atStake {
		found.pending = nil
	}
	return found.and(gather)
}

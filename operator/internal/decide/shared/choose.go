package shared

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// interruption is why a step has no result. At most one field is set.
type interruption struct {
	// action must be carried out first.
	action Action
	// refusal stands against the candidate.
	obstacle *conditions.Obstacle
	// unavailable is true if a package has not been fetched.
	unavailable bool
}

func (o interruption) exists() bool { return o.action != nil || o.obstacle != nil || o.unavailable }

// choose goes through the released settings and versions, newest first, until one pair is in place.
func (p *planner) choose() Action {
	versions, settings := p.candidateVersions(), p.candidateSettings()
	refused := map[string]*conditions.Obstacle{}
	// While a newer candidate is on its way, what is in place is still repaired, and goes back after a halt.
	awaited := false
	// ofPair has why a version did not go with some settings.
	ofPair := map[record.Subjects]*conditions.Obstacle{}
	for i, id := range settings {
	versions:
		for _, version := range versions {
			if awaited && !p.isFallback(version, id) {
				continue
			}
			state, stop := p.try(version, id)
			ofPair[record.Subjects{Version: version, Settings: id}] = stop.obstacle
			switch {
			case stop.action != nil:
				return stop.action
			case stop.unavailable && p.Record.Catalog.Error != "" && version != p.State.Head:
				// A version that cannot be fetched does not block the older ones.
			case stop.unavailable:
				awaited = true
			case stop.obstacle == nil:
				maps.Copy(refused, state.Refused)
				delete(refused, version)
				// The version works with these settings, so the newer ones are what has been refused.
				for _, newer := range settings[:i] {
					if obstacle := ofPair[record.Subjects{Version: version, Settings: newer}]; obstacle != nil {
						refused[newer] = obstacle
					}
				}
				state.Refused = refused
				return p.decided(state, true)
			case version == p.State.Head && id == p.State.From.Settings:
				state = p.State
				delete(refused, version)
				state.Refused, state.Trouble = refused, stop.obstacle
				return p.decided(state, false)
			case version == p.State.Head && i < len(settings)-1:
				refused[id] = stop.obstacle // the version works with the settings in place
				break versions
			default:
				refused[version] = stop.obstacle
			}
		}
	}
	if awaited {
		return p.done(p.State, p.Memory)
	}
	state := p.State
	state.Refused, state.Trouble = refused, nil
	return p.decided(state, false)
}

// isFallback reports whether a pair is the one in place, or the one that a halt leads back to.
func (p *planner) isFallback(version, settings string) bool {
	state := p.State
	if state.Lost {
		return false
	}
	inPlace := state.From.Settings
	if p.Record.Halted(inPlace) {
		inPlace = state.Good.Settings
	}
	if head := p.unlessLeaving(state.Head); head != "" {
		return version == head && settings == inPlace
	}

	return settings == inPlace && state.Head != "" && channel.Compare(version, state.Head) < 0
}

// candidateSettings gives the newest settings, and then those that are known to work.
func (p *planner) candidateSettings() []string {
	settings := []string{p.Settings[0]}
	for _, id := range []string{p.State.From.Settings, p.State.Good.Settings} {
		if slices.Contains(p.Settings, id) && !slices.Contains(settings, id) {
			settings = append(settings, id)
		}
	}
	for _, revision := range p.InUse {
		if p.State.Lost && revision.Settings != "" && !slices.Contains(settings, revision.Settings) {
			settings = append(settings, revision.Settings)
		}
	}
	return settings
}

// candidateVersions gives the versions that the shared objects may come from, newest first.
func (p *planner) candidateVersions() []string {
	versions, state := slices.Clone(p.Heads), p.State
	// With nothing released, what is in place is still repaired, or goes back if it was halted.
	last := cmp.Or(p.unlessLeaving(state.Head), p.unlessLeaving(state.Good.Version))
	if len(versions) == 0 || slices.Contains(p.Released, last) {
		versions = append(versions, last)
	}
	floor := p.floor()
	versions = slices.DeleteFunc(append(versions, floor), func(version string) bool {
		return channel.Compare(version, floor) < 0
	})

	// Even a halted version stays, and takes new settings, where there is no other.
	versions = NewestFirst(versions)
	if len(versions) == 0 {
		return NewestFirst([]string{state.Head})
	}
	// The package's downgradeTo holds for the shared objects as it does for controllers, after a halt too.
	if limit := p.Record.Catalog.Packages[state.From.Version].DowngradeTo; limit != "" {
		permitted, _ := channel.ParseRange(limit) // the package was refused if its range cannot be read
		forbidden := func(version string) bool {
			return channel.Compare(version, state.From.Version) < 0 && !permitted.Contains(version)
		}
		if slices.ContainsFunc(versions, forbidden) {
			versions = slices.DeleteFunc(versions, forbidden)
			if !slices.ContainsFunc(versions,
				func(version string) bool { return channel.Compare(version, state.Head) <= 0 }) {
				versions = append(versions, state.Head)
			}
		}
	}
	return NewestFirst(versions)
}

// floor gives the version that the shared objects must not go below when a channel loses a line, or "".
func (p *planner) floor() (floor string) {
	head := p.unlessLeaving(p.State.Head)
	if head != "" && (policy.Rollout(p.Class).Hold || !p.AllReported) {
		return head
	}
	for _, revision := range p.InUse {
		version := p.unlessLeaving(revision.Version)
		if channel.Compare(version, p.State.Head) <= 0 && channel.Compare(version, floor) > 0 {
			floor = version
		}
	}
	return floor
}

// NewestFirst sorts versions in place, and drops repeated and empty ones.
func NewestFirst(versions []string) []string {
	versions = slices.DeleteFunc(versions, func(version string) bool { return version == "" })
	slices.SortFunc(versions, func(a, b string) int { return channel.Compare(b, a) })
	return slices.Compact(versions)
}

// try takes one version and settings towards being the head. Once it is, try gives the new state, in
// which Refused has the versions that Contexts ask for and cannot have.
func (p *planner) try(head, settings string) (state record.Shared, _ interruption) {
	from, stop := p.render(head, settings)
	if stop.exists() {
		return state, stop
	}
	if stop := p.judge(from, settings); stop.exists() {
		return state, stop
	}
	leak, action := p.leakInPlace(settings)
	if action != nil {
		return state, interruption{action: action}
	}
	warnings := warningsOf(from)
	// A version without shared objects leaves them to the last that had some.
	prunes := !from.Empty()
	last := cmp.Or(p.unlessLeaving(p.State.From.Version), p.unlessLeaving(p.State.Good.Version),
		p.unlessLeaving(p.State.Inherited))
	if from.Empty() && last != "" {
		from, stop = p.render(last, settings)
		if stop.exists() {
			return state, stop
		}
	}
	others, stop := p.otherVersions(from, head, settings)
	if stop.exists() {
		return state, stop
	}
	next := record.Subjects{Version: from.Version, Settings: settings}
	_, tried := p.changeOnTrial(next)
	failed := p.State.Trial != nil && p.State.Trial.Of == next && p.State.Trial.Failure != ""
	goal := goal{
		from:         from,
		others:       slices.Concat(others.running, others.asked),
		prunes:       prunes && !others.unknown,
		rolesUnknown: others.rolesUnknown,
		held:         p.isHeld(next),

		uncorrected: next == p.State.From && p.awaitsCorrection(),
		followsJobs: tried && !failed,
	}
	plan, stop := p.prepare(goal)
	if stop.obstacle != nil && len(others.asked) > 0 {
		plan, stop = p.prepareEachAsked(goal, others)
	}
	if stop.exists() {
		return state, stop
	}
	if action := p.beginTrial(plan, next); action != nil {
		return state, interruption{action: action}
	}
	state, stop = p.carryOut(plan)
	if stop.exists() {
		return state, stop
	}

	state.Warnings, state.Leak = warnings, leak
	if !goal.uncorrected {
		state.Renderer = render.Generation
	}
	if next != state.From {
		state.From, state.Since = next, p.now.UTC()
	}
	if from.Version != head {
		state.Inherited = from.Version
	}
	state = p.withoutOtherTrial(state)
	covers := slices.DeleteFunc(others.covered, func(version string) bool { return others.refused[version] != nil })
	state.Head, state.Covers, state.Refused, state.Lost = head, NewestFirst(append(covers, head)), others.refused, false
	return state, interruption{}
}

// prepareEachAsked finds out which of the versions that Contexts merely ask for are refused, so that
// they are not held against the head.
func (p *planner) prepareEachAsked(goal goal, others otherVersions) (plan, interruption) {
	goal.others = others.running
	accepted, stop := p.prepare(goal)
	if stop.exists() {
		return accepted, stop
	}
	for _, version := range others.asked {
		wider := goal
		wider.others = append(slices.Clip(goal.others), version)
		switch plan, stop := p.prepare(wider); {
		case stop.obstacle != nil:
			others.refused[version.Version] = stop.obstacle
		case stop.exists():
			return plan, stop
		default:
			goal, accepted = wider, plan
		}
	}
	return accepted, interruption{}
}

// isHeld reports whether spec.rollout.hold keeps a change from restarting shared workloads. Going
// back from what is halted, excluded or was never ready is not held.
func (p *planner) isHeld(next record.Subjects) bool {
	state := p.State
	goingBack := next == state.Good ||
		slices.ContainsFunc([]string{state.Head, state.From.Version, state.From.Settings}, p.Record.Halted) ||
		(p.mustLeave(state.From.Version) && channel.Compare(next.Version, state.From.Version) < 0)
	return policy.Rollout(p.Class).Hold && state.Head != "" && next != state.From && !goingBack
}

// awaitsCorrection reports whether an earlier release of Stagger has rendered the workloads, and no
// admin has started its correction yet.
func (p *planner) awaitsCorrection() bool {
	started := slices.ContainsFunc(p.Record.Scoped, func(release record.Release) bool {
		return release.Kind == record.ChangeCorrection && release.Started()
	})
	return p.State.Renderer < render.Generation && (!started || policy.Rollout(p.Class).Hold)
}

func heldObstacle(workload inventory.Ref) *conditions.Obstacle {
	return &conditions.Obstacle{Reason: v1alpha1.ReasonRolloutHeld, Message: fmt.Sprintf(
		"it would restart the shared %s, so it waits until the class's spec.rollout.hold is lifted", workload)}
}

// render gives a version of the class's own package.
func (p *planner) render(version, settings string) (Version, interruption) {
	switch pkg := p.Record.Catalog.Packages[version]; {
	case pkg.Missing:
		return Version{}, interruption{obstacle: &conditions.Obstacle{Reason: v1alpha1.ReasonVersionNotFound,
			Message: "a channel lists it, but the source has no such package; add the package or take the line out"}}
	case pkg.Invalid != "":
		return Version{}, interruption{
			obstacle: &conditions.Obstacle{Reason: v1alpha1.ReasonInvalidPackage, Message: pkg.Invalid},
		}
	case policy.LacksSignature(p.Class, p.Record.Catalog, version) && !p.isInPlace(version):
		return Version{}, interruption{unavailable: true}
	default:
		return p.rendered(Render{p.Class.Name, version, pkg.Digest, settings})
	}
}

// isInPlace reports whether the shared objects already serve a version, or a rollback leads to it. Only
// such a version may still be rendered without the signature that the class asks for.
func (p *planner) isInPlace(version string) bool {
	state := p.State
	inUse := slices.ContainsFunc(p.InUse, func(revision record.Revision) bool { return revision.Version == version })
	return channel.Compare(version, state.Head) <= 0 &&
		(inUse || slices.Contains([]string{state.Head, state.From.Version, state.Good.Version}, version))
}

func (p *planner) rendered(request Render) (Version, interruption) {
	if request.Digest == "" {
		return Version{}, interruption{unavailable: true}
	}
	rendering, done := p.Facts.Rendered[request]
	if !done {
		return Version{}, interruption{action: request}
	}
	return rendering.Version, interruption{obstacle: rendering.Obstacle, unavailable: rendering.Unavailable}
}

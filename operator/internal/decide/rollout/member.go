// Package rollout decides for a class which versions and settings reach which waves, which halt,
// and who may swap. It is pure.
package rollout

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Member is what a class knows of one of its Contexts. It may be out of date, but it is whole:
// all of it was true at one time.
type Member struct {
	Namespace string
	Wave      string
	Request   record.Request
	// Unreported is true until the Context has been looked at under the class as it now is.
	Unreported bool
	// Rebuilding is true while a Context that has lost its record finds out which settings it runs.
	Rebuilding bool

	// Running is what is applied, and Soaked what last lasted a whole soak.
	Running, Soaked record.Subjects
	ReadyVersion    string
	// UnaffectedBy is an id of settings that it took without any change.
	UnaffectedBy string
	// Swapping is true until Running has been ready.
	Swapping bool
	// Awaited is true while it tries a revision for the class. No wave waits for a Context's first
	// start or for a tenant's own edit, because there can be a new one of those at any time.
	Awaited bool
	// Trying is true while it has an attempt that can still prove Running, whoever began that.
	Trying bool
	// InFirstSoak is true if that attempt soaks only because no canary had proved one of its changes.
	InFirstSoak bool
	// FirstSoakOf is the id of a change in its first soak that it could take now.
	FirstSoakOf string
	// Evidence is what its last soak has shown, and Inconclusive what keeps the present one from a result.
	Evidence     *record.Evidence
	Inconclusive string
	// StaysFailed is the outcome of Running, if that has failed and cannot go back.
	StaysFailed *record.Outcome
	// Customised is true if the tenant's values or pin could explain a failure.
	Customised bool
	// Asleep is true for a controller that has no pod because it is idle, with so many managed Objects.
	Asleep  bool
	Objects int
	// Wants are the scoped changes that would restart it and that it has not taken, and Examines the
	// ids of those of which it cannot tell yet.
	Wants    []record.Change
	Examines []string
	// Tries are the changes of its attempt, and Proved the ids of the scoped ones that have lasted a soak.
	Tries  []record.Change
	Proved []string
	// Ignore are the ignore rules that it runs under.
	Ignore record.IgnoreRules

	// SkipReason says why the Context takes no part for now, such as "stopped".
	SkipReason string
	// Blocked says why it cannot take a version or settings that the class has brought, by id.
	Blocked map[string]*conditions.Obstacle
	// Outcomes are all that it remembers, and FailedChanges the ids of those that still keep it from another try.
	Outcomes      record.Outcomes
	FailedChanges []string

	// Needs lists versions that it waits for the class to fetch and prepare.
	Needs []string
	// Upcoming are the revisions that it may take next, whose own roles the class has to apply.
	Upcoming  []record.Revision
	WantsSlot bool
	// Slot is the upgrade slot that its swap holds, and SlotReleased the last that it gave back.
	Slot, SlotReleased int64
}

// MemberOf gives what a Context's record, which may be nil, tells of it.
func MemberOf(namespace string, stored *record.Context) Member {
	member := Member{Namespace: namespace}
	if stored == nil {
		return member
	}
	member.Request, member.ReadyVersion = stored.Request, stored.ReadyVersion
	member.Rebuilding = stored.Rebuilding() && !stored.SettingsUnknown
	member.Running, member.Soaked, member.UnaffectedBy = stored.Revision.Subjects(), stored.Soaked, stored.UnaffectedBy
	member.Outcomes, member.SlotReleased, member.Proved = stored.Outcomes, stored.SlotReleased, stored.Proved
	member.Ignore, member.Evidence = stored.Revision.Ignore, stored.Evidence
	member.Customised = len(stored.Revision.Values) > 0 || (stored.Request.Version != "" && !stored.Request.ByOverride)
	if attempt := stored.Attempt; attempt != nil {
		member.Swapping, member.Slot, member.Tries = attempt.NotYetReady(), attempt.Slot, attempt.Changes()
		member.Awaited = attempt.Change.By() == record.Admin && !attempt.HasFailed()
		member.Trying = !attempt.IsRollback() && !attempt.HasFailed()
		member.InFirstSoak = member.Trying && attempt.FirstSoak
		outcome := stored.Outcomes.Of(attempt.Change.ID)
		if attempt.HasFailed() && !attempt.IsRollback() && outcome != nil && outcome.Blame != record.BlameCluster {
			member.StaysFailed = outcome
		}
	}
	// A sleeper has done its part once its objects are applied.
	if stored.Sleep != nil {
		member.Asleep, member.Objects = true, stored.Sleep.Objects
		if !slices.ContainsFunc(stored.Objects, inventory.Object.AwaitsApply) {
			member.Swapping, member.Awaited = false, false
		}
	}
	return member
}

// failure gives the outcome that keeps the member from a change, or nil.
func (m Member) failure(id string, state *record.Class) *record.Outcome {
	if outcome := m.Outcomes.Of(id); outcome != nil && slices.Contains(m.FailedChanges, id) && state.Stands(*outcome) {
		return outcome
	}
	return nil
}

// standing is how a member stands towards one release.
type standing struct {
	// concerned is false if a scoped change is nothing to it. It runs the change once that is applied.
	concerned, runs bool
	// proved is true if it has soaked the change, and partner is what it has soaked a version or settings with.
	proved  bool
	partner string
	// headed is true if it is to take the change.
	headed bool
	// evidence is what its last soak has shown, if that was a soak of the change that it runs.
	evidence *record.Evidence
}

func (m Member) standingTo(release record.Release, targets *targets) (s standing) {
	if id := release.ID; release.Kind.IsPaired() {
		s = standing{concerned: true, runs: m.Running.Has(id), partner: m.Soaked.Without(id)}
		s.proved = s.runs && m.Soaked.Has(id)
		s.headed = !s.runs && m.Running.Version != "" && targets.isHeadedFor(m, release)
	} else {
		s = standing{headed: record.HasID(m.Wants, id) || slices.Contains(m.Examines, id)}
		s.runs = record.HasID(m.Tries, id)
		s.proved = !s.headed && !s.runs && slices.Contains(m.Proved, id)
		s.runs = s.runs || s.proved
		s.concerned = s.runs || s.headed
	}
	// A scoped change whose soak ended in doubt has left no other trace.
	if s.runs || (release.Kind.IsScoped() && !s.headed) {
		s.evidence = m.Evidence.About(release.ID)
	}
	return s
}

// OtherChannel is the reason for skipping a Context that a version was never meant for.
const OtherChannel = "on another channel"

// whySkipped gives the reason that lasts longest, and says whether the member takes the release once that has passed.
func (m Member) whySkipped(release record.Release, s standing, state *record.Class) (reason string, later bool) {
	switch {
	case m.Blocked[release.ID] != nil:
		return "unable to take it", false
	case s.headed || s.runs:
		return m.SkipReason, true
	case m.Running.Version == "":
		return "not started", false
	case release.Kind != record.ChangeVersion:
		return "headed for other settings", false
	case m.Request.ByOverride:
		return "set by an override", false
	case !m.followsChannel():
		return "pinned", false
	case m.Request.Channel != release.Channel:
		return OtherChannel, false
	case state.Halted(release.ID):
		return "kept back by the halt", false
	}
	return "headed for another version", false
}

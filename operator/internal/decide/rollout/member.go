// Package rollout decides for a class which versions and settings reach which waves, which halt,
// and who may swap. It is pure.
package rollout

import (
	"slices"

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
	// StaysFailed is the failure of Running, if there was nothing to go back to.
	StaysFailed *record.Failure
	// Asleep is true for a controller that has no pod because it is idle, with so many managed Objects.
	Asleep  bool
	Objects int
	// BlamePending is true while its rollback has yet to show whether its last failure counts.
	BlamePending bool
	// Unreleased is true while it waits for, tries or has failed an admin's change that is neither a
	// version nor settings.
	Unreleased bool

	// SkipReason says why the Context takes no part for now, such as "stopped".
	SkipReason string
	// Blocked says why it cannot take a version or settings that the class has brought, by subject.
	Blocked map[string]string
	// Failures are all that it remembers, and FailedSubjects the subjects of those that still keep
	// it from another try.
	Failures       []record.Failure
	FailedSubjects []string

	// Needs lists versions that it waits for the class to fetch and prepare.
	Needs     []string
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
	member.Failures, member.SlotReleased = stored.Failures, stored.SlotReleased
	member.BlamePending = stored.PendingBlame != nil
	if attempt := stored.Attempt; attempt != nil {
		member.Swapping, member.Slot, member.Unreleased = attempt.NotYetReady(), attempt.Slot, attempt.Unreleased
		member.Awaited = attempt.Cause == record.CauseClass && !attempt.HasFailed()
		member.Trying = attempt.Cause != record.CauseRollback && !attempt.HasFailed()
		if last := len(stored.Failures) - 1; attempt.HasFailed() && attempt.Cause != record.CauseRollback && last >= 0 {
			member.StaysFailed = &stored.Failures[last]
		}
	}
	// A sleeper has done its part once its objects are applied.
	if stored.Sleep != nil {
		member.Asleep, member.Objects = true, stored.Sleep.Objects
		if !slices.ContainsFunc(stored.Objects, inventory.Object.AwaitsApply) {
			member.Swapping, member.Awaited, member.Unreleased = false, false, false
		}
	}
	return member
}

// failure gives the failure that keeps the member from a subject.
func (m Member) failure(subject string, state *record.Class) (record.Failure, bool) {
	if slices.Contains(m.FailedSubjects, subject) {
		for _, failure := range slices.Backward(m.Failures) {
			if failure.Subject == subject && state.Stands(failure) {
				return failure, true
			}
		}
	}
	return record.Failure{}, false
}

// Package rollout decides for a class which versions and settings reach which waves, which halt,
// and who may swap. It is pure.
package rollout

import (
	"slices"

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

	// Running is what is applied, and Proven what last lasted a whole soak.
	Running, Proven record.Subjects
	ReadyVersion    string
	// Swapping is true until Running has been ready.
	Swapping bool
	// Voluntary is true while the tenant's own edit is on trial. A tenant could keep that up for
	// ever, so nobody waits for it.
	Voluntary bool

	// Excuse says why the Context takes no part for now, such as "stopped".
	Excuse string
	// Blocked lists versions and settings that it cannot take.
	Blocked  []string
	Failures []record.Failure

	// Needs lists versions that it waits for the class to fetch and prepare.
	Needs     []string
	WantsSlot bool
	// Holds is the grant that its swap holds, and GrantDone the last that it gave back.
	Holds, GrantDone int64
}

// MemberOf gives what a Context's record, which may be nil, tells of it.
func MemberOf(namespace string, stored *record.Context) Member {
	member := Member{Namespace: namespace}
	if stored == nil {
		return member
	}
	member.Request, member.ReadyVersion = stored.Request, stored.ReadyVersion
	member.Running, member.Proven = stored.Revision.Subjects(), stored.Proven
	member.Failures, member.GrantDone = stored.Failures, stored.GrantDone
	// What runs without a trial and without proof, as after a rollback, never will be proved.
	member.Voluntary = true
	if trial := stored.Trial; trial != nil {
		member.Swapping, member.Holds = !trial.Ready, trial.Grant
		member.Voluntary = trial.Cause == record.CauseTenant || trial.Cause == record.CauseRollback || trial.Failed
	}
	return member
}

// failure gives the member's standing failure on a subject.
func (m Member) failure(subject, retryToken string) (record.Failure, bool) {
	i := slices.IndexFunc(m.Failures, func(failure record.Failure) bool {
		return failure.Subject == subject && failure.RetryToken == retryToken
	})
	if i < 0 {
		return record.Failure{}, false
	}
	return m.Failures[i], true
}

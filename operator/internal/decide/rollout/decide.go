package rollout

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// Input is all that a decision rests on.
type Input struct {
	Class *v1alpha1.ControllerClass
	// Record is the last decision, with the catalog and the shared objects as they are now.
	Record *record.Class
	// Settings is the id of the class's values and patches, or empty if they cannot be used.
	Settings string
	// Members are all its Contexts, in the order of their namespaces.
	Members []Member
	// OrphanVersions are those of controllers whose Contexts are gone, and may come back.
	OrphanVersions []string
	// Census is nil unless a decision has asked for it.
	Census *checks.Census
}

// Decision is what follows from an Input.
type Decision struct {
	Record   *record.Class
	Rollouts []v1alpha1.RolloutStatus
	// NeedsCensus is true if the decision rests on the managed objects, which cost a watch.
	NeedsCensus bool
	// Wake is when to decide again even if nothing has changed.
	Wake time.Time
}

// Decide moves a class's rollouts one step on. It changes nothing that in points to.
func Decide(in Input, now time.Time) Decision {
	d := &decider{Input: in, next: in.Record.Clone(), waves: policy.Waves(in.Class), now: now}
	valid := policy.Validate(in.Class) == nil
	// A class without a record may be new, or may have lost it. Only its Contexts can tell which.
	// The same goes for one in which nothing seems to run.
	offers := valid && (AllReported(in.Members) || (len(d.next.Settings) > 0 && d.oldestRunning() != ""))

	if d.next.IsBlank() {
		d.recoverHalts()
	}
	d.retry()
	if offers {
		d.offerSettings()
	}
	d.offerScoped()
	d.haltOnFailures()
	d.haltOnSharedTrial()
	wake := d.haltOnSharedWorkloads()
	d.followSettings()
	if offers {
		d.offerVersions()
	}
	rollouts := d.advance(valid)
	d.followIgnoreRules(valid)
	d.assignSlots(valid)
	return Decision{Record: d.next, Rollouts: rollouts, NeedsCensus: d.needsCensus, Wake: timing.Earliest(wake, d.wake)}
}

type decider struct {
	Input
	next  *record.Class
	waves []v1alpha1.Wave
	now   time.Time
	// wake is when a wave's wait ends by itself.
	wake        time.Time
	needsCensus bool
}

// AllReported is false while some Context is Unreported.
func AllReported(members []Member) bool {
	return !slices.ContainsFunc(members, func(member Member) bool { return member.Unreported })
}

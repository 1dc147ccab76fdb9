// Package checks judges a revision by the class's rollout.checks: its pods and Leases at the start, and
// its managed objects, probe and queries during the soak. It is pure.
package checks

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// Soak is the time that a revision has to last.
type Soak struct {
	// Since is when the revision last became ready, and End when the soak is scheduled to end.
	Since, End time.Time
	// IsFirstStart is true if no earlier revision of the Context has looked after the objects.
	IsFirstStart bool
}

// Result is how one check stands.
type Result struct {
	v1alpha1.CheckStatus
	// Wake is when the result may change although nothing else does, or zero.
	Wake time.Time
	// Cure is set for a failure, and says what a rollback must cure for it to count.
	Cure *record.Cure
	// TenantCanCause is true if a failure may be the tenant's own doing, even where a rollback seems to cure it.
	TenantCanCause bool
	// Exercised is true if the check would have shown a controller that does not do its work.
	Exercised bool
}

func result(name string, state v1alpha1.CheckState, message string) Result {
	return Result{CheckStatus: v1alpha1.CheckStatus{Name: name, State: state, Message: message}}
}

// Results are those of all checks of one attempt.
type Results []Result

// First gives the first result in a state, or nil.
func (r Results) First(state v1alpha1.CheckState) *Result {
	if i := slices.IndexFunc(r, func(one Result) bool { return one.State == state }); i >= 0 {
		return &r[i]
	}
	return nil
}

// Exercised reports whether any of them is.
func (r Results) Exercised() bool {
	return slices.ContainsFunc(r, func(one Result) bool { return one.Exercised })
}

// Statuses gives what status shows.
func (r Results) Statuses() (statuses []v1alpha1.CheckStatus) {
	for _, one := range r {
		statuses = append(statuses, one.CheckStatus)
	}
	return statuses
}

// Wake gives the earliest time at which a result may change by itself, or zero.
func (r Results) Wake() (wake time.Time) {
	for _, one := range r {
		wake = timing.Earliest(wake, one.Wake)
	}
	return wake
}

// NextPoll gives when to look again at something that no watch shows, less often the longer it takes.
func NextPoll(since, now time.Time) time.Time {
	const shortest, longest = 500 * time.Millisecond, 5 * time.Second
	return now.Add(min(max(shortest, now.Sub(since)/2), longest))
}

// TimeToCure is how long the earlier revision gets to cure what a check has found. A query or a probe
// also needs the time for its results, or one that takes long could never show a cure.
func TimeToCure(cure record.Cure, class *v1alpha1.ControllerClass) time.Duration {
	if check := policy.Checks(class).Prometheus; check != nil && cure.Query != "" {
		return policy.Deadline(class) + InARow*interval(*check)
	}
	if cure.Probe {
		return policy.Deadline(class) + 2*policy.ProbeTimeout(class)
	}
	return policy.Deadline(class)
}

// Explain words a result as the reason for something.
func (r Result) Explain() string { return "check " + r.Name + " found that " + r.Message }

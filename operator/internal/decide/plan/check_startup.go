package plan

import (
	"cmp"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// checkStartup fails a revision whose pod cannot start, without waiting for the deadline.
func (p *planner) checkStartup(h situation.Health) (checks.Results, findings) {
	check, attempt := cmp.Or(policy.Checks(p.Class).Startup, &v1alpha1.StartupCheck{}), p.Attempt()
	if !h.Started || attempt.HasFailed() {
		return nil, findings{}
	}
	result, pullFailingSince := checks.Startup(*check, *attempt, situation.PodsOf(p.Pods, p.Workloads), p.Now)
	switch {
	case result.State == v1alpha1.CheckFailed:
		return checks.Results{result}, findings{}
	case !pullFailingSince.Equal(attempt.PullFailingSince):
		return nil, p.save(nil, func(next *record.Context) { next.Attempt.PullFailingSince = pullFailingSince })
	}
	return nil, wakeAt(result.Wake)
}

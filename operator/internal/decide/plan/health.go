package plan

import (
	"fmt"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// The events of a StatefulSet without pods are read once it has had time to make one, and again
// now and then.
const (
	podlessPatience = 3 * time.Second
	podlessRecheck  = 30 * time.Second
)

// explainMissingPods reads the events of a StatefulSet that makes no pod, since only they say why.
func (p *planner) explainMissingPods(findings) findings {
	if p.Facts.CreateFailure != nil {
		return wakeAt(p.Now.Add(podlessRecheck))
	}

	podless := p.Health().Podless
	// A controller manager that is behind has no failure to report, and thousands of Contexts that
	// asked would keep it behind.
	if podless == nil || !podless.Scale.Observed {
		return findings{}
	}
	if due := p.UnreadySince().Add(podlessPatience); p.Now.Before(due) {
		return wakeAt(due)
	}
	return do(action.ReadCreateFailure{Workload: podless})
}

// checkOverdue finds a trusted revision that has not been ready for as long as a new one may take.
func (p *planner) checkOverdue(earlier findings) findings {
	if p.Attempt() != nil || earlier.activity != nil {
		return findings{}
	}
	h, limit := p.Health(), policy.Deadline(p.Class)
	if h.Ready {
		return findings{}
	}
	if deadline := p.UnreadySince().Add(limit); p.Now.Before(deadline) {
		return wakeAt(deadline)
	}
	return findings{
		overdue: conditions.Stall(v1alpha1.ReasonProgressDeadlineExceeded,
			fmt.Sprintf("the controller has not been ready for %s: %s", limit, h.Trouble)),
	}
}

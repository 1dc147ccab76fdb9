package plan

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// MustScaleDown reports whether Next would begin with the scale-down of a stop.
func MustScaleDown(observed Observed, now time.Time) bool {
	return newPlanner(observed, now).scaleDownToStop() != nil
}

func (p *planner) scaleDownToStop() Action {
	if p.stop == nil {
		return nil
	}
	scale, needed := p.scaleDown(&Event{Reason: EventStopped, Message: "Stopping the controller: " + p.stop.Message})
	if !needed {
		return nil
	}
	if scale.Fight = p.Record != nil && p.Record.Stopped; scale.Fight && p.now.Before(p.NextScaleDown) {
		p.stall = stalled(v1alpha1.ReasonScaledUpByOther, fmt.Sprintf(
			"field manager %q keeps scaling %s up, so Stagger scales it down less and less often; make that stop setting its replicas",
			scale.Workload.Scale.ScaledBy, scale.Workload.Ref))
		p.wakeAt(p.NextScaleDown)
		return nil
	}
	return scale
}

// confirmStop waits until no pod is left.
func (p *planner) confirmStop() Action {
	if p.stop == nil || p.removing() {
		return nil
	}
	if p.Record != nil && !p.Record.Stopped {
		return p.save(nil, func(next *record.Context) { next.Stopped = true })
	}
	if _, running := p.scaleDown(nil); running {
		return nil
	}
	if len(p.workloads) == 0 || p.stillPaused() {
		p.podsGone = true
		return nil
	}
	action, wait := p.awaitNoPods(p.workloads)
	if wait != "" {
		p.activity = waiting(v1alpha1.ReasonStopping, wait)
	}
	p.podsGone = action == nil && wait == ""
	return action
}

// stillPaused spares the live read where an earlier one was published and no cache contradicts it.
func (p *planner) stillPaused() bool {
	if !p.publishedPaused() || len(podsOf(p.Pods, p.workloads)) > 0 {
		return false
	}
	for _, w := range p.workloads {
		if w.live != nil && !w.live.Scale.Observed {
			return false
		}
	}
	return true
}

func (p *planner) publishedPaused() bool {
	return meta.IsStatusConditionTrue(p.Context.Status.Conditions, v1alpha1.ConditionPaused)
}

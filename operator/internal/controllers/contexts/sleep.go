package contexts

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// noteSleep logs and counts what a saved record says about sleep. Neither falling asleep nor waking
// has an Event, because in a large cluster they would crowd out those that matter.
func (p *pass) noteSleep(ctx context.Context, before, after *record.Context) {
	switch log := logr.FromContextOrDiscard(ctx); {
	case before == nil:
	case before.Sleep == nil && after.Sleep != nil:
		log.Info("Falling asleep", "objects", after.Sleep.Objects)
	case before.Sleep != nil && after.Sleep == nil:
		log.Info("Waking up", "cause", after.LastWakeUp.Cause, "why", after.LastWakeUp.Message)
		p.Events.Collector.CountWakeUp(p.owner.Class, after.LastWakeUp.Cause)
		p.memory.wokenAt = p.Clock.Now()
	}
}

// timeWakeUp measures a wake-up once the controller is ready. One that a stop cuts short is not measured.
func (p *pass) timeWakeUp(next plan.Plan) {
	if p.memory.wokenAt.IsZero() {
		return
	}
	if next.Mode.NeedsNoPods() {
		p.memory.wokenAt = time.Time{}
	} else if next.ControllerReady {
		p.Events.Collector.ObserveWakeUp(p.owner.Class, p.Clock.Since(p.memory.wokenAt))
		p.memory.wokenAt = time.Time{}
	}
}

// onlySleepProgress reports whether a status says no more than what keeps a running controller
// awake, or that its pod is ending for a sleep. The first may change with each edit of a managed object.
func onlySleepProgress(written, next v1alpha1.ContextStatus) bool {
	bare := func(status v1alpha1.ContextStatus) v1alpha1.ContextStatus {
		status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(condition metav1.Condition) bool {
			return condition.Type == v1alpha1.ConditionSleeping || condition.Reason == v1alpha1.ReasonFallingAsleep ||
				(condition.Reason == v1alpha1.ReasonRunning && condition.Type != v1alpha1.ConditionPaused)
		})
		if status.Sleep != nil {
			status.Sleep = status.Sleep.DeepCopy()
			status.Sleep.LastChanged = ""
		}
		return status
	}
	return next.Phase == v1alpha1.PhaseRunning && written.Sleep != nil && !equality.Semantic.DeepEqual(written, next) &&
		equality.Semantic.DeepEqual(bare(written), bare(next))
}

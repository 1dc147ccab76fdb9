package contexts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/update"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// These are how long news of mere progress may wait, the second while other Contexts are queued.
const progressPatience, progressPatienceUnderLoad = time.Second, 30 * time.Second

// sleepPatience is the same for news of what keeps a controller awake.
const sleepPatience = 5 * time.Second

// statusDelay puts off news of mere progress, which is often out of date before anybody reads it.
func (p *pass) statusDelay(next v1alpha1.ContextStatus) time.Duration {
	written, patience := p.observed.Context.Status, progressPatience
	switch {
	case onlySleepProgress(written, next):
		patience = sleepPatience
	case !onlyProgress(written, next):
		return 0
	case p.Queue.Items().Len() > p.Workers:
		patience = progressPatienceUnderLoad
	case written.ObservedGeneration != next.ObservedGeneration:
		return 0
	}
	p.memory.putOffSince = cmp.Or(p.memory.putOffSince, time.Now())
	return patience - time.Since(p.memory.putOffSince)
}

// onlyProgress reports whether a status says no more than how far a Context is that was not ready
// anyway. Its pauses and windows are never put off, because a tenant's preview of an edit rests on them.
func onlyProgress(written, next v1alpha1.ContextStatus) bool {
	working := func(status v1alpha1.ContextStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReconciling)
	}
	return working(next) && (len(written.Conditions) == 0 || working(written) && sameLimits(written, next)) &&
		!equality.Semantic.DeepEqual(written, next) &&
		meta.IsStatusConditionTrue(written.Conditions, v1alpha1.ConditionPaused) ==
			meta.IsStatusConditionTrue(next.Conditions, v1alpha1.ConditionPaused)
}

func sameLimits(written, next v1alpha1.ContextStatus) bool {
	return equality.Semantic.DeepEqual(written.Restrictions, next.Restrictions) &&
		equality.Semantic.DeepEqual(written.Windows, next.Windows)
}

func (p *pass) setStatus(ctx context.Context, status v1alpha1.ContextStatus) (err error) {
	if p.observed.Orphan {
		p.memory.orphanStatus, p.observed.Context.Status = new(status), status
		return nil
	}
	if !equality.Semantic.DeepEqual(status, p.observed.Context.Status) {
		p.observed.Context, err = update.Status(ctx, p.Client, p.Contexts.Cache, p.observed.Context,
			func(c *v1alpha1.Context) { c.Status = *status.DeepCopy() })
	}
	if err != nil && !queue.IsRace(err) && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionPaused) {
		p.memory.maySayPaused = true
	}
	return err
}

// confirmStatus reads the Context if its watch may not show yet that it says Paused=True, because no pod may start
// until that is taken back. A stop does not wait for this.
func (p *pass) confirmStatus(ctx context.Context) error {
	if !p.memory.maySayPaused || p.observed.Gate.Stop != nil || p.observed.Orphan {
		return nil
	}
	live := &v1alpha1.Context{}
	if err := p.Client.Get(ctx, p.key(), live); err != nil {
		p.leaveUnfinished()
		return fmt.Errorf("reading the Context: %w", err)
	}
	p.memory.maySayPaused = false
	if live.ResourceVersion == p.observed.Context.ResourceVersion {
		return nil
	}
	p.Contexts.Put(live)
	p.requeue()
	return errPassOver
}

// reportError shows a passing fault in status.
func (p *pass) reportError(ctx context.Context, act action.Action, err error) error {
	p.leaveUnfinished()
	p.releaseSlotAfterErrors(ctx)
	if queue.IsRace(err) || errors.Is(err, context.Canceled) {
		return err
	}
	seen := p.observed.Context
	status := *seen.Status.DeepCopy()
	set := conditions.New(status.Conditions, seen.Generation, p.Clock.Now())
	set.State(conditions.Working(v1alpha1.ReasonRetrying, err.Error()))
	if _, scaling := act.(action.Scale); scaling {
		set.Put(v1alpha1.ConditionPaused, false, v1alpha1.ReasonRetrying, err.Error())
	}
	status.ObservedGeneration, status.Conditions, status.Phase = seen.Generation, set.List(), v1alpha1.PhaseProgressing
	if seen.DeletionTimestamp != nil {
		status.Phase = v1alpha1.PhaseDraining
	}
	// The failed action's error decides about the next try, whatever becomes of this write.
	_ = p.setStatus(ctx, status)
	return err
}

package status

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// asleep is true during a suspension too, which leaves a sleeper as it is.
func (s writer) asleep() bool {
	return s.Mode == situation.Asleep || (s.Mode == situation.Suspended && s.Record != nil && s.Record.Sleep != nil)
}

func (s writer) sleeps(found Findings) bool { return s.asleep() && found.PodsGone }

// sleepingState is ready either way, because a change would be acted on.
func (s writer) sleepingState(found Findings) (v1alpha1.Phase, conditions.State) {
	if !found.PodsGone {
		return v1alpha1.PhaseRunning, conditions.Ready(v1alpha1.ReasonFallingAsleep,
			"the controller is idle, and its pod is ending")
	}
	return v1alpha1.PhaseSleeping, conditions.Ready(v1alpha1.ReasonSleeping,
		fmt.Sprintf("version %s is asleep, and wakes when a managed object changes", s.Record.Revision.Version))
}

func (s writer) setSleeping(set *conditions.Set, found Findings) {
	put := func(reason, message string) {
		set.Put(v1alpha1.ConditionSleeping, reason == v1alpha1.ReasonSleeping, reason, message)
	}
	published := meta.FindStatusCondition(s.Context.Status.Conditions, v1alpha1.ConditionSleeping)
	switch {
	case s.sleeps(found) && s.Record.Sleep.Due != nil:
		put(v1alpha1.ReasonSleeping, "it wakes when the suspension ends, because "+s.Record.Sleep.Due.Message)
	case s.sleeps(found) && s.Record.Sleep.Objects == 0:
		put(v1alpha1.ReasonSleeping, "the namespace holds no managed object")
	case s.sleeps(found):
		put(v1alpha1.ReasonSleeping, "every managed object is ready and unchanged")
	case s.asleep():
		put(v1alpha1.ReasonFallingAsleep, "waiting for its pod to end")
	case !s.SleepRule.Enabled():
		set.Remove(v1alpha1.ConditionSleeping)
	case s.Mode.IsStopped():
		put(s.Stop.Reason, "the controller is stopped, and nothing wakes it until that ends")
	case s.Mode.IsSuspended():
		put(v1alpha1.ReasonSuspended, "nothing falls asleep during a suspension")
	case s.Deleting:
		put(v1alpha1.ReasonAwake, "the Context is being deleted")
	case found.Awake != nil:
		put(found.Awake.Reason, found.Awake.Message)
	case published != nil && slices.Contains([]string{
		v1alpha1.ReasonAwake, v1alpha1.ReasonIdle, v1alpha1.ReasonCannotWatch,
	}, published.Reason):
		// The managed objects are being listed, as after a restart of the operator.
		put(published.Reason, published.Message)
	default:
		put(v1alpha1.ReasonAwake, "it is not known yet whether it has anything to do")
	}
}

func (s writer) sleepStatus(found Findings) *v1alpha1.SleepStatus {
	if s.Record == nil || !s.SleepRule.Enabled() {
		return nil
	}
	status := &v1alpha1.SleepStatus{LastChanged: found.LastChanged}
	if last := s.Record.LastWakeUp; last != nil {
		status.LastWakeUp = &v1alpha1.WakeUp{Time: *inSeconds(last.At), Cause: last.Cause, Message: last.Message}
	}
	if asleep := s.Record.Sleep; s.sleeps(found) {
		status.Since, status.NextWakeUp = inSeconds(asleep.Since),
			inSeconds(sleep.NextPeriodic(s.SleepRule, s.Context, asleep))
		status.FreedCPU = resource.NewMilliQuantity(asleep.Freed.MilliCPU, resource.DecimalSI)
		status.FreedMemory = resource.NewQuantity(asleep.Freed.MemoryBytes, resource.BinarySI)
	}
	return status
}

// inSeconds gives a time as status keeps it, and nil for zero.
func inSeconds(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}

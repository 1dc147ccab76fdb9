package metrics

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func find(conditions []metav1.Condition, kind string, status metav1.ConditionStatus) *metav1.Condition {
	if found := meta.FindStatusCondition(conditions, kind); found != nil && found.Status == status {
		return found
	}
	return nil
}

func since(c *metav1.Condition) float64 { return float64(c.LastTransitionTime.Unix()) }

func (s *scrape) context(c *v1alpha1.Context) {
	status := &c.Status
	s.put(contextInfo, 1, c.Namespace, c.Name, status.CurrentVersion, string(status.Phase))
	if stop := find(status.Conditions, v1alpha1.ConditionPaused, metav1.ConditionTrue); stop != nil {
		// A namespace that the class does not select stays stopped when its pause or window ends.
		expires := status.NextTransitionType == v1alpha1.TransitionStart &&
			stop.Reason != v1alpha1.ReasonNamespaceNotSelected
		s.put(contextStopped, since(stop), c.Namespace, c.Name, stop.Reason, strconv.FormatBool(expires))
	}
	if suspension := find(status.Conditions, v1alpha1.ConditionSuspended, metav1.ConditionTrue); suspension != nil {
		var cause v1alpha1.Restriction
		i := slices.IndexFunc(status.Restrictions, func(r v1alpha1.Restriction) bool {
			return r.Type == v1alpha1.RestrictionSuspension
		})
		if i >= 0 {
			cause = status.Restrictions[i]
		}
		s.put(contextSuspended, since(suspension), c.Namespace, c.Name, cause.SetOn.Kind,
			strconv.FormatBool(cause.Until != nil))
	}
	if stall := find(status.Conditions, v1alpha1.ConditionStalled, metav1.ConditionTrue); stall != nil {
		s.put(contextStalled, 1, c.Namespace, c.Name, stall.Reason)
	}
	if behind := find(status.Conditions, v1alpha1.ConditionUpToDate, metav1.ConditionFalse); behind != nil {
		s.put(contextBehind, 1, c.Namespace, c.Name, status.TargetVersion, behind.Reason)
	}
	for _, check := range status.Checks {
		s.put(contextCheck, 1, c.Namespace, c.Name, check.Name, string(check.State))
		if check.Objects != nil {
			s.put(contextCheckedObjects, float64(*check.Objects), c.Namespace, c.Name)
		}
	}
}

func (s *scrape) class(class *v1alpha1.ControllerClass, t counters) {
	status := &class.Status
	s.put(classInfo, 1, class.Name, status.ReleasedVersion)
	s.put(swaps, float64(t.swaps), class.Name)
	s.put(rollbacks, float64(t.rollbacks), class.Name)
	s.put(rolloutHeld, oneIf(class.Spec.Rollout != nil && class.Spec.Rollout.Hold), class.Name)
	if stall := find(status.Conditions, v1alpha1.ConditionStalled, metav1.ConditionTrue); stall != nil {
		s.put(classStalled, 1, class.Name, stall.Reason)
	}
	source := find(status.Conditions, v1alpha1.ConditionSourceReady, metav1.ConditionFalse)
	if source != nil && source.Reason != v1alpha1.ReasonStarting {
		s.put(classSourceError, 1, class.Name, source.Reason)
	}
	for _, r := range status.Rollouts {
		s.put(rolloutHalted, oneIf(r.State == v1alpha1.RolloutHalted), class.Name, r.Channel, r.Version)
		for _, wave := range r.Waves {
			s.put(waveReached, oneIf(wave.Reached), class.Name, r.Channel, r.Version, wave.Name)
			s.put(waveNeedsApproval, oneIf(wave.NeedsApproval), class.Name, r.Channel, r.Version, wave.Name)
			for state, count := range map[string]int32{
				"updated": wave.Updated,
				"failed":  wave.Failed,
				"skipped": wave.Skipped - wave.Failed,
				"pending": wave.Total - wave.Updated - wave.Skipped,
			} {
				s.put(waveContexts, float64(count), class.Name, r.Channel, r.Version, wave.Name, state)
			}
		}
	}
}

func (s *scrape) window(kind string, object *metav1.ObjectMeta, status *v1alpha1.ReconcileWindowStatus) {
	labels := []string{kind, object.Namespace, object.Name}
	s.put(windowActive, oneIf(status.Active), labels...)
	s.put(windowContexts, float64(status.Contexts), labels...)
	if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) {
		s.put(windowStalled, 1, labels...)
	}
	if start := firstEndlessDeny(status.LastValid); !start.IsZero() {
		// The window had no effect before its object was created, however early its start.
		s.put(windowEndless, float64(max(start.Unix(), object.CreationTimestamp.Unix())), labels...)
	}
}

func firstEndlessDeny(inForce *v1alpha1.ReconcileWindowSpec) (first time.Time) {
	if inForce == nil {
		return first
	}
	for _, w := range inForce.Windows {
		start, err := time.Parse(time.RFC3339, strings.ToUpper(w.Start))
		if err == nil && w.End == "" && strings.EqualFold(w.Kind, "deny") && (first.IsZero() || start.Before(first)) {
			first = start
		}
	}
	return first
}

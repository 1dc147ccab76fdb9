package situation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Health is how the record's revision is doing.
type Health struct {
	Ready bool
	// Started is true once Stagger has done its part.
	Started bool
	// Placed is true if every pod was admitted and scheduled, so that a failure is the revision's own.
	Placed bool
	// Trouble says what is missing.
	Trouble string
	// Podless is a StatefulSet that has made no pod. Only its events say why.
	Podless *inventory.Live
}

// Health judges the workloads.
func (s *Situation) Health() Health {
	if s.Record == nil {
		return Health{Trouble: "nothing is applied yet"}
	}
	h := Health{Ready: true, Started: true, Placed: true}
	for _, object := range s.Record.Objects {
		if object.AwaitsApply() && !s.Record.Rebuilding() && s.Attempt().NotYetReady() {
			h = Health{Trouble: object.String() + " is not applied yet"}
			break
		}
	}
	for _, w := range s.Workloads {
		if w.Prune || s.LeftAtZero(w) {
			continue
		}
		pods := PodsOf(s.Pods, []inventory.Workload{w})
		if w.Live == nil || w.Workload.Restart || (w.AtZero() && w.Workload.Replicas > 0) {
			h.Ready, h.Started, h.Placed, h.Trouble = false, false, false,
				cmp.Or(h.Trouble, w.String()+" has not started yet")
			continue
		}
		scale := w.Live.Scale
		if scale.Rolled(w.Workload.Replicas) {
			continue
		}
		h.Ready = false
		if len(pods) == 0 || scale.Failure != "" ||
			slices.ContainsFunc(pods, func(pod inventory.Pod) bool { return pod.Node == "" }) {
			h.Placed = false
		}
		if w.Key().GroupKind == inventory.StatefulSet && len(pods) < int(scale.Replicas) &&
			!slices.ContainsFunc(pods, func(pod inventory.Pod) bool { return !pod.Ready }) {
			h.Podless, h.Placed = w.Live, false
		}
		h.Trouble = cmp.Or(h.Trouble, s.troubleOf(w, pods, h.Podless == w.Live))
	}
	return h
}

func (s *Situation) troubleOf(w inventory.Workload, pods []inventory.Pod, podless bool) string {
	failure := w.Live.Scale.Failure
	if podless && s.Facts.CreateFailure != nil {
		failure = *s.Facts.CreateFailure
	}
	if failure != "" {
		return fmt.Sprintf("%s cannot create its pod: %s", w.Ref, failure)
	}
	for _, pod := range pods {
		if pod.Trouble != "" && !pod.Ready {
			return fmt.Sprintf("pod %s/%s: %s", pod.Workload.Namespace, pod.Name, pod.Trouble)
		}
	}
	return fmt.Sprintf("waiting for %s to become ready", w.Ref)
}

// UnreadySince is for a Context whose workloads are not ready.
func (s *Situation) UnreadySince() time.Time {
	if attempt := s.Attempt(); attempt != nil && attempt.State != record.Soaking && attempt.Timer.Running() {
		return attempt.Timer.Since.Add(-attempt.Timer.Banked)
	}
	ready := meta.FindStatusCondition(s.Context.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || !meta.IsStatusConditionFalse(s.Context.Status.Conditions, v1alpha1.ConditionReady) {
		return s.Now
	}
	// Ready may have been false for another reason before the workload was even started.
	working := meta.FindStatusCondition(s.Context.Status.Conditions, v1alpha1.ConditionReconciling)
	if working != nil &&
		ready.Reason != v1alpha1.ReasonProgressDeadlineExceeded &&
		working.LastTransitionTime.After(ready.LastTransitionTime.Time) {
		return working.LastTransitionTime.Time
	}
	return ready.LastTransitionTime.Time
}

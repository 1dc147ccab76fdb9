package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// health is how the record's revision is doing.
type health struct {
	ready bool
	// started is true once Stagger has done its part.
	started bool
	// placed is true if every pod was admitted and scheduled, so that a failure is the revision's own.
	placed bool
	// trouble says what is missing.
	trouble string
	// podless is a StatefulSet that has made no pod. Only its events say why.
	podless *inventory.Live
}

func (p *planner) health() health {
	if p.Record == nil {
		return health{trouble: "nothing is applied yet"}
	}
	h := health{ready: true, started: true, placed: true}
	for _, object := range p.Record.Objects {
		if object.Fingerprint == "" && !object.Prune && !object.Borrowed && !p.Record.Rebuilding() && p.attempt().NotYetReady() {
			h = health{trouble: object.String() + " is not applied yet"}
			break
		}
	}
	for _, w := range p.workloads {
		if w.Prune || p.leftAtZero(w) {
			continue
		}
		pods := podsOf(p.Pods, []workload{w})
		if w.live == nil || w.Workload.Restart || (w.atZero() && w.Workload.Replicas > 0) {
			h.ready, h.started, h.placed, h.trouble = false, false, false, cmp.Or(h.trouble, w.String()+" has not started yet")
			continue
		}
		scale := w.live.Scale
		if scale.Rolled(w.Workload.Replicas) {
			continue
		}
		h.ready = false
		if len(pods) == 0 || scale.Failure != "" || slices.ContainsFunc(pods, func(pod inventory.Pod) bool { return pod.Node == "" }) {
			h.placed = false
		}
		if w.Key().GroupKind == inventory.StatefulSet && len(pods) < int(scale.Replicas) &&
			!slices.ContainsFunc(pods, func(pod inventory.Pod) bool { return !pod.Ready }) {
			h.podless, h.placed = w.live, false
		}
		h.trouble = cmp.Or(h.trouble, p.troubleOf(w, pods, h.podless == w.live))
	}
	return h
}

func (p *planner) troubleOf(w workload, pods []inventory.Pod, podless bool) string {
	failure := w.live.Scale.Failure
	if podless && p.Facts.CreateFailure != nil {
		failure = *p.Facts.CreateFailure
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

// The events of a StatefulSet without pods are read once it has had time to make one, and again
// now and then.
const (
	podlessPatience = 3 * time.Second
	podlessRecheck  = 30 * time.Second
)

// explainMissingPods reads the events of a StatefulSet that makes no pod, since only they say why.
func (p *planner) explainMissingPods(findings) findings {
	if p.Facts.CreateFailure != nil {
		return wakeAt(p.now.Add(podlessRecheck))
	}
	if p.stopped() || p.Record == nil {
		return findings{}
	}
	podless := p.health().podless
	// A controller manager that is behind has no failure to report, and thousands of Contexts that
	// asked would keep it behind.
	if podless == nil || !podless.Scale.Observed {
		return findings{}
	}
	if due := p.unreadySince().Add(podlessPatience); p.now.Before(due) {
		return wakeAt(due)
	}
	return do(ReadCreateFailure{Workload: podless})
}

// checkOverdue finds a trusted revision that has not been ready for as long as a new one may take.
func (p *planner) checkOverdue(earlier findings) findings {
	if p.Record == nil || p.attempt() != nil || earlier.activity != nil || p.stopped() || p.deleting || p.handsOff() {
		return findings{}
	}
	h, limit := p.health(), policy.Deadline(p.Class)
	if h.ready {
		return findings{}
	}
	if deadline := p.unreadySince().Add(limit); p.now.Before(deadline) {
		return wakeAt(deadline)
	}
	return findings{overdue: conditions.Stall(v1alpha1.ReasonProgressDeadlineExceeded, fmt.Sprintf("the controller has not been ready for %s: %s", limit, h.trouble))}
}

// unreadySince is for a Context whose workloads are not ready.
func (p *planner) unreadySince() time.Time {
	if attempt := p.attempt(); attempt != nil && attempt.State != record.Soaking && attempt.Timer.Running() {
		return attempt.Timer.Since.Add(-attempt.Timer.Banked)
	}
	ready := meta.FindStatusCondition(p.Context.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || !meta.IsStatusConditionFalse(p.Context.Status.Conditions, v1alpha1.ConditionReady) {
		return p.now
	}
	// Ready may have been false for another reason before the workload was even started.
	if working := meta.FindStatusCondition(p.Context.Status.Conditions, v1alpha1.ConditionReconciling); working != nil &&
		ready.Reason != v1alpha1.ReasonProgressDeadlineExceeded && working.LastTransitionTime.After(ready.LastTransitionTime.Time) {
		return working.LastTransitionTime.Time
	}
	return ready.LastTransitionTime.Time
}

package plan_test

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file holds the five rules that keep features from breaking each other. Like the other
// invariants, they judge by what happened in the model.

// checkPresentWork is the first rule: work for a future revision never delays the present one. It
// lets a minute pass with every fault in place.
func (w *world) checkPresentWork() {
	w.t.Helper()
	for range 3 {
		w.step(20 * time.Second)
	}
	w.catchUp()
	for _, t := range w.withContext() {
		if t.record == nil || t.record.Rebuilding() || t.workload == nil || t.context.DeletionTimestamp != nil {
			continue
		}
		running := t.workload.Scale.Replicas > 0
		if t.context.Spec.Paused {
			if running {
				w.fail("present first: %s is paused, and runs", t.name)
			}
			continue
		}
		idle := t.asleep() && (t.object.reconciled == t.object.content || len(t.watch.behind) > 0)
		ownObstacle := len(t.context.Spec.WindowRefs) > 0 || !w.allows(t.template.Version) || t.ghost != nil || t.stuck
		if !running && !idle && !ownObstacle && w.canRender(t) {
			w.fail("present first: nothing keeps %s from running, and it does not: %+v", t.name, t.context.Status)
		}
	}
}

func (w *world) canRender(t *tenant) bool {
	return t.record.Revision.Version != w.missing && (t.renders == noFault || t.rendered[t.record.Revision.ID()])
}

// checkStop is the second rule: a working controller stops only if it is told to, or if its successor can start.
func (w *world) checkStop(t *tenant, observed *situation.Observed) {
	told := t.context.Spec.Paused || t.context.DeletionTimestamp != nil || t.orphan || w.class.Spec.Paused ||
		observed.Gate.Stop != nil || w.classGone || t.record == nil || t.record.Stop != nil
	if told || t.pod == nil || !t.pod.Ready {
		return
	}
	if t.ghost != nil && !t.asleep() {
		w.fail("successor: %s stops its working pod, though a pod on a dead node keeps the next from starting", t.name)
	}
	if observed.ExceededQuota != "" && !t.asleep() {
		w.fail("successor: %s stops its working pod, though a quota keeps the next from starting", t.name)
	}
	if !t.asleep() && !t.record.Rebuilding() && !w.canRender(t) {
		w.fail("successor: %s stops its working pod for a revision that cannot be rendered", t.name)
	}
}

// checkHaltsOutlastLoss belongs to the third rule: a version is blamed for no less than it did.
func (w *world) checkHaltsOutlastLoss() {
	status := w.class.Status
	w.decide()
	if w.class.Annotations[v1alpha1.RetryAnnotation] != status.LastHandledRetry || w.settings != status.Settings {
		return
	}
	for _, halt := range status.Halts {
		if !w.record().Halted(halt.Version) {
			w.fail("blame: the halt of %s was lost with the class's record", halt.Version)
		}
	}
}

// checkGate is the fourth rule: every restart passes the same gate, and the admin's go through the rollout.
func (w *world) checkGate(t *tenant, next *record.Context, observed *situation.Observed) {
	if t.record == nil || t.record.Rebuilding() {
		return
	}
	if t.record.Sleep == nil && next.Sleep != nil && t.ghost != nil && t.pod != nil {
		w.fail("successor: %s falls asleep beside a pod on a dead node", t.name)
	}
	if t.record.Sleep == nil && next.Sleep != nil && observed.ExceededQuota != "" && t.pod.Ready {
		w.fail("successor: %s falls asleep, though a quota would keep it from waking", t.name)
	}
	if next.Attempt == nil || next.Attempt.IsRollback() {
		return
	}
	begins := t.record.Attempt == nil || next.Revision.ID() != t.record.Revision.ID() ||
		(next.Attempt.Change != t.record.Attempt.Change && !next.Attempt.HasFailed())
	if !begins || !w.allows(t.record.Revision.Version) || w.class.Spec.AllowedVersions != "" {
		return
	}
	if observed.Gate.BrokenWindow != nil {
		w.fail("one gate: %s begins an attempt, though its windows cannot be read", t.name)
	}
	sameSubjects := next.Revision.Subjects() == t.record.Revision.Subjects()
	goesBack := next.LastKnownGood != nil && next.Revision.Equal(*next.LastKnownGood) && t.record.Attempt.NotYetReady()
	if next.Attempt.Change.By() != record.Admin || !sameSubjects || goesBack {
		return
	}
	wave := w.waves()[w.waveOf(t)]
	approved := slices.ContainsFunc(w.class.Spec.Rollout.Approved, func(approval v1alpha1.Approval) bool {
		return approval.Wave == wave.Name && !slices.Contains(slices.Concat(w.versions, w.stored), approval.Version)
	})
	if policy.Rollout(w.class).Hold || (wave.Approval == v1alpha1.ApprovalManual && !approved) {
		w.fail("one gate: %s restarts for the admin despite a hold, or without an approval", t.name)
	}
}

// checkNothingLingers is for a settled world. A Context waits only for a rollout that the class shows,
// and by the fifth rule no fault that has passed still keeps it from a working revision.
func (w *world) checkNothingLingers(t *tenant) {
	current := meta.FindStatusCondition(t.context.Status.Conditions, v1alpha1.ConditionUpToDate)
	waits := current.Reason == v1alpha1.ReasonWaitingForWave || current.Reason == v1alpha1.ReasonWaitingForApproval
	if waits && !slices.ContainsFunc(w.rollouts,
		func(r v1alpha1.RolloutStatus) bool { return r.State != v1alpha1.RolloutComplete }) {
		w.fail("one gate: %s waits, and the class shows no rollout: %s", t.name, current.Message)
	}
	if t.record == nil || t.pod == nil || t.pod.Ready || len(t.context.Spec.WindowRefs) > 0 {
		return
	}
	good := t.record.LastKnownGood
	if good != nil && good.Digest != "" && w.flawOf(*good) == sound && w.allows(good.Version) && !w.needsInjection {
		w.fail("passing fault: %s stays on %v, and could go back to %v", t.name, t.template, good)
	}
}

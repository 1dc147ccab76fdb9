package plan_test

import (
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/readiness"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is the model's managed objects: each tenant has at most one, which its controller keeps ready.

type managedObject struct {
	// content is zero while the tenant has no object. Each edit gives it a new value.
	content uint64
	// reconciled is the content that a ready pod saw last.
	reconciled      uint64
	failing, undone bool
	since           time.Time
	// sabotaged is true while the tenant makes it fail under any version, without editing it.
	sabotaged bool
	// slowBy is how long it takes to become ready after an edit, and failsUntil when a passing failure ends.
	slowBy     time.Duration
	failsUntil time.Time
	// finalizer is true until its controller has cleared that during a drain.
	finalizer bool
	// workedBefore is true if it was ready before the changes that the Context has yet to prove.
	workedBefore bool
}

func (t *tenant) snapshot() *checks.Snapshot {
	seen := t.watch
	if seen.problem != "" || seen.loading {
		return &checks.Snapshot{Problem: seen.problem, Loading: seen.problem == ""}
	}
	snapshot := &checks.Snapshot{LastDeletion: seen.deleted}
	if seen.content != 0 {
		snapshot.Objects = []*checks.Object{{
			Kind: "Thing", Name: "one", ID: 1, Fingerprint: seen.content, Content: seen.content, Edited: seen.edited,
			Since: t.object.since, UnreadySince: t.object.since, AtFirstList: t.object.since.IsZero(),
			Status: readiness.Status{Ready: !t.object.failing, Reported: true, Observed: true},
		}}
	}
	return snapshot
}

func (t *tenant) finalizing() *action.Finalizing {
	if !t.object.finalizer {
		return &action.Finalizing{}
	}
	return &action.Finalizing{Objects: []inventory.Ref{{Kind: "Thing", Name: "one"}}}
}

// answers is a Prometheus whose value is 1 while a pod of a revision that fails the query runs.
func (w *world) answers(t *tenant, job checks.Job) *checks.Answers {
	sample := checks.Sample{At: w.now}
	if t.pod != nil && w.flawOf(t.pod.revision) == failsQuery {
		sample.Value = 1
	}
	return &checks.Answers{Job: job, Samples: map[string][]checks.Sample{job.Queries[0]: {sample, sample}}}
}

// reconcileObject is the tenant's controller.
func (w *world) reconcileObject(t *tenant) {
	if t.pod == nil || !t.pod.Ready {
		return
	}
	if t.object.reconciled != t.object.content && t.object.slowBy > 0 {
		t.object.failsUntil = w.now.Add(t.object.slowBy)
	}
	// New work stays undone until a revision runs that can do it.
	if w.flawOf(t.pod.revision) != failsNewWork {
		t.object.undone = false
	} else if t.object.reconciled != t.object.content {
		t.object.undone = true
	}
	t.object.reconciled = t.object.content
	if t.context != nil && t.context.DeletionTimestamp != nil && t.workload.Scale.Replicas > 0 {
		t.object.finalizer = false
	}
	failing := t.object.sabotaged || w.flawOf(t.pod.revision) == breaksObjects ||
		w.now.Before(t.object.failsUntil) || t.object.undone
	if failing != t.object.failing {
		t.object.failing, t.object.since = failing, w.now
	}
}

// sabotage breaks or mends the tenant's own object.
func (w *world) sabotage(t *tenant, broken bool) {
	w.note("%s: the tenant makes its object broken: %t", t.name, broken)
	// Only a tenant whose object heals after a rollback can pass its own fault off as the version's.
	if t.object.sabotaged && !broken && t.record != nil {
		for _, outcome := range t.record.Outcomes {
			w.suspects[outcome.ID] = w.suspects[outcome.ID] || outcome.AwaitsCheck()
		}
	}
	t.object.sabotaged = broken
	w.reconcileObject(t)
}

// checkObjects holds that no soak with the objects check passes a revision that broke a working
// object, and that only a wave with a soak ever rolls back for its objects.
func (w *world) checkObjects(t *tenant, next *record.Context) {
	if t.record == nil || t.watch.content == 0 || t.watch.loading ||
		t.watch.problem != "" {
		t.object.workedBefore = false
		return
	}
	soaks := policy.Duration(w.waves()[w.waveOf(t)].Soak) > 0
	if !soaks && policy.FirstSoak(w.class) == 0 && next.Outcomes.AwaitCheck() {
		w.fail("%s is checked, though its wave has no soak", t.name)
	}
	soaks = soaks || (t.record.Attempt != nil && t.record.Attempt.FirstSoak && next.Evidence != nil)
	if soaks && next.Soaked != t.record.Soaked && t.object.workedBefore && w.flawOfPair(next.Soaked) == breaksObjects {
		w.fail("%s has proved %v, which broke its object", t.name, next.Soaked)
	}
	switch earlier := t.record.Attempt; {
	case next.Attempt == nil || next.Attempt.Change.By() == record.Stagger:
		t.object.workedBefore = false
	case next.Revision.ID() != t.record.Revision.ID() && (earlier == nil || earlier.Change.By() == record.Stagger):
		t.object.workedBefore = !t.object.failing
	}
}

package plan_test

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
)

// This file is the model's watch on managed objects, and promise 10.

// objectWatch is what the operator knows of a tenant's object.
type objectWatch struct {
	content         uint64
	edited, deleted time.Time
	// late holds back what happens to the object, and behind is what it has held back.
	late   bool
	behind []uint64

	loading bool
	problem string
}

func (w *world) letSleep(when v1alpha1.SleepCondition, wakeEvery v1alpha1.Duration) {
	w.class.Spec.Manages = []v1alpha1.ManagedKind{{Group: "example.com", Kind: "Thing"}}
	w.class.Spec.Sleep = &v1alpha1.Sleep{When: when, After: "3m", WakeEvery: wakeEvery}
	w.editClass("admin sets sleep to %+v", *w.class.Spec.Sleep)
}

// editObject creates or edits the tenant's object, or else deletes it.
func (w *world) editObject(t *tenant, exists bool) {
	if !exists && t.object.content == 0 {
		return
	}
	w.note("%s: the object is edited, and exists: %t", t.name, exists)
	w.now = w.now.Add(time.Millisecond)
	t.object.content = uint64(len(w.log))
	if !exists {
		t.object.content = 0
	}
	t.object.workedBefore = false
	t.watch.behind = append(t.watch.behind, t.object.content)
	w.setWatchLate(t, t.watch.late)
}

func (w *world) setWatchLate(t *tenant, late bool) {
	t.watch.late = late
	if late {
		return
	}
	for _, content := range t.watch.behind {
		w.now = w.now.Add(time.Millisecond)
		t.watch.content, t.watch.edited = content, w.now
		if content == 0 {
			t.watch.deleted = w.now
		}
	}
	t.watch.behind = nil
}

// relist is what a new leader does. It learns how the object is, and not what happened to it.
func (t *tenant) relist() {
	// An object that came and went unseen has left nothing to reconcile.
	if t.object.content == 0 {
		t.object.reconciled = 0
	}
	t.watch, t.idle = objectWatch{content: t.object.content, problem: t.watch.problem}, sleep.Timer{}
}

func (t *tenant) asleep() bool { return t.record != nil && t.record.Sleep != nil }

// sleepsOn gives the version that is applied for a sleeper, which may never have run.
func (t *tenant) sleepsOn() string {
	if !t.asleep() {
		return ""
	}
	return t.template.Version
}

func (w *world) sleepEvent(t *tenant) {
	switch w.random.IntN(12) {
	case 0, 1, 2, 3:
		w.editObject(t, true)
	case 4, 5, 6:
		w.editObject(t, false)
	case 7, 8:
		w.note("%s: the watch is late: %t", t.name, !t.watch.late)
		w.setWatchLate(t, !t.watch.late)
	case 9:
		t.watch.problem = pick(w.random, "", "", "the watch is refused")
		w.note("%s: the watch has the problem %q", t.name, t.watch.problem)
	case 10:
		t.watch.late = true
		w.editObject(t, w.random.IntN(2) == 0)
		w.restart(pick(w.random, 0, deadline))
	default:
		w.letSleep(pick(w.random, v1alpha1.SleepWhenEmpty, v1alpha1.SleepWhenSettled, v1alpha1.SleepWhenSettled,
			v1alpha1.SleepNever), "")
	}
}

// checkWakeUps is promise 10: once the watch has caught up, a pass leaves no controller asleep that
// has not seen its object as it is.
func (w *world) checkWakeUps(t *tenant) {
	if !t.asleep() || t.record.Sleep.Due != nil || t.context.DeletionTimestamp != nil || len(t.watch.behind) > 0 {
		return
	}
	if t.watch.problem != "" {
		w.fail("promise 10: %s sleeps, though its objects cannot be watched", t.name)
	}
	if t.object.reconciled != t.object.content {
		w.fail("promise 10: %s sleeps, though no pod has seen its object's last change", t.name)
	}
}

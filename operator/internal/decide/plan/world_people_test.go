package plan_test

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is what admins, tenants and accidents do to the model.

// asked notes an edit, after which a revision may be taken again.
func (w *world) asked(format string, args ...any) {
	w.note(format, args...)
	for _, t := range w.tenants {
		clear(t.takes)
	}
}

// editClass makes every report out of date, as a new generation of the class does.
func (w *world) editClass(format string, args ...any) {
	w.asked(format, args...)
	clear(w.reports)
	for _, t := range w.tenants {
		t.unsent = nil
	}
}

// release adds the next minor version to the channel.
func (w *world) release(flaw flaw) string {
	version := fmt.Sprintf("1.%d.0", len(w.versions))
	w.versions, w.flaws[version] = append(slices.Clip(w.versions), version), flaw
	w.asked("admin releases %s with flaw %d", version, flaw)
	return version
}

// changeSettings gives the class settings that it has never had.
func (w *world) changeSettings(flaw flaw, patched bool) string {
	id := fmt.Sprint("cfg-", len(w.stored))
	w.stored, w.flaws[id], w.patched[id] = append(w.stored, id), flaw, patched
	w.useSettings(id)
	return id
}

func (w *world) useSettings(id string) {
	w.settings = id
	w.editClass("admin sets %s with flaw %d, patched %t", id, w.flaws[id], w.patched[id])
}

// allow sets allowedVersions.
func (w *world) allow(versions string) {
	w.class.Spec.AllowedVersions = versions
	w.editClass("admin allows %q", versions)
}

func (w *world) approve(wave, subject string) {
	w.class.Spec.Rollout.Approved = append(w.class.Spec.Rollout.Approved, v1alpha1.Approval{Wave: wave, Version: subject})
	w.asked("admin approves %s for %s", subject, wave)
}

// retry is for the newest halt if subject is empty.
func (w *world) retry(subject string) {
	w.class.Annotations = map[string]string{v1alpha1.RetryAnnotation: fmt.Sprint(len(w.log), "@", subject)}
	w.asked("admin retries %q", subject)
}

func (t *tenant) edit(change func(*v1alpha1.Context)) {
	t.context = t.context.DeepCopy()
	change(t.context)
}

func (w *world) editSpec(t *tenant, change func(*v1alpha1.ContextSpec)) {
	t.edit(func(c *v1alpha1.Context) {
		change(&c.Spec)
		c.Generation++
	})
	w.asked("%s edits: %+v", t.name, t.context.Spec)
}

func (w *world) tenantRetries(t *tenant) {
	t.edit(func(c *v1alpha1.Context) {
		c.Annotations = map[string]string{v1alpha1.ReconcileAnnotation: fmt.Sprint(len(w.log))}
	})
	w.asked("%s retries", t.name)
}

func (w *world) createContext(t *tenant) {
	t.context = &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: t.name, Name: w.class.Name, Generation: 1}}
	t.takes, t.firstStart, t.template, t.seen = map[string]int{}, true, record.Revision{}, len(w.records)-1
	// What happened to the object before there was a Context is no wake-up of this one.
	t.object.reconciled, t.idle = 0, sleep.Timer{}
	w.asked("%s creates its Context", t.name)
}

func (w *world) deleteContext(t *tenant) {
	w.asked("%s deletes its Context", t.name)
	if len(t.context.Finalizers) == 0 {
		w.removeContext(t)
		return
	}
	t.edit(func(c *v1alpha1.Context) {
		c.DeletionTimestamp, c.Generation = &metav1.Time{Time: w.now}, c.Generation+1
	})
}

func (w *world) removeContext(t *tenant) {
	if t.workload != nil {
		w.fail("%s is gone and has left its workload", t.name)
	}
	w.note("%s is gone", t.name)
	t.context, t.record, t.unsent, t.everAbsent = nil, nil, nil, true
	delete(w.reports, t.name)
}

func (w *world) loseRecord(t *tenant) {
	w.asked("%s loses its record", t.name)
	t.record, w.lostRecords = nil, true
}

// loseClassRecord happens while the operator is down, so that no cache still holds the record.
func (w *world) loseClassRecord() {
	w.asked("the class loses its record")
	w.records, w.lostRecords = append(w.records, &record.Class{}), true
	w.restart(0)
}

package plan_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// This file is the operator's part of the model: the reconcilers, reduced to what the decisions need.

// decide is the class's reconciler, with a source and shared objects that never fail.
func (w *world) decide() {
	before := w.record()
	next := before.Clone()
	next.ControllerNamespace = "controllers"
	next.Catalog = record.Catalog{Channels: map[string][]string{"stable": w.versions}, Versions: w.versions, Enumerable: true, Packages: map[string]record.Package{}}
	for _, version := range w.versions {
		next.Catalog.Packages[version] = record.Package{Digest: "digest-" + version}
	}
	in := rollout.Input{Class: w.class, Record: next, Settings: w.settings}
	for _, t := range w.withContext() {
		member, reported := w.reports[t.name]
		if !reported {
			member = rollout.MemberOf(t.name, t.record)
			member.Wave, member.Unreported = w.waves()[w.waveOf(t)].Name, true
		}
		in.Members = append(in.Members, member)
	}
	decision := rollout.Decide(in, w.now)
	next, w.rollouts = decision.Record, decision.Rollouts
	if versions, settings := next.ReleasedVersions(), next.ReleasedSettings(); len(versions) > 0 && len(settings) > 0 {
		from := record.Subjects{Version: versions[0], Settings: settings[0]}
		next.Shared = record.Shared{Head: from.Version, From: from, Good: from,
			Covers: slices.DeleteFunc(slices.Clone(w.versions), func(version string) bool { return channel.Compare(version, from.Version) > 0 })}
	}
	changed := inventory.Hash(before) != inventory.Hash(next)
	if changed {
		w.note("class: versions %v, settings %v, halts %v, slots %v", next.Versions, next.Settings, slices.Sorted(maps.Keys(next.Halts)), next.Slots)
		w.records = append(w.records, stored(w, next))
		w.writes++
	}
	w.checkDecision(before, next)
}

// stored gives a record as it comes back from the cluster.
func stored[T any](w *world, value *T) (read *T) {
	data, err := json.Marshal(value)
	if err = errors.Join(err, json.Unmarshal(data, &read)); err != nil {
		w.fail("a record cannot be stored: %v", err)
	}
	return read
}

// pass reconciles a tenant. It is cut off after so many writes, as by a crash, unless that is negative.
func (w *world) pass(t *tenant, writesLeft int) {
	if t.context == nil {
		return
	}
	namespace := &metav1.ObjectMeta{Name: t.name}
	observed := situation.Observed{
		Context: t.context, Namespace: namespace, Class: w.class, ClassRecord: w.records[t.seen], ControllerNamespace: "controllers",
		Overrides: map[string][]int{}, Facts: action.NewFacts(), LeadingSince: w.leadingSince, Repairs: &t.repairs, Idle: t.idle,
	}
	for _, id := range w.stored {
		observed.Overrides[id] = nil
	}
	if w.classGone {
		observed.Class, observed.ClassRecord, observed.ControllerNamespace = nil, nil, ""
	}
	observed.Gate = gate.Evaluate(gate.Input{Context: t.context, Namespace: namespace, Class: observed.Class}, w.now)
	for range 100 {
		observed.Context, observed.Record, observed.Live, observed.Pods = t.context, t.record, map[inventory.Key]*inventory.Live{}, t.pods()
		if t.workload != nil {
			observed.Live[t.ref().Key()] = t.workload
		}
		next := plan.Next(observed, w.now)
		if next.Action == nil {
			t.unsent, t.idle = &next.Member, next.Idle
			w.setStatus(t, next.Status)
			w.checkPass(t)
			w.checkWakeUps(t)
			return
		}
		if w.gather(t, next.Action, &observed.Facts) {
			continue
		}
		if writesLeft--; writesLeft == -1 {
			return
		}
		if w.write(t, next.Action, &observed); t.context == nil {
			return
		}
	}
	w.fail("%s: the planner goes in circles", t.name)
}

func (t *tenant) pods() []inventory.Pod {
	if t.pod == nil {
		return nil
	}
	return []inventory.Pod{t.pod.Pod}
}

func (w *world) gather(t *tenant, step action.Action, facts *action.Facts) bool {
	switch a := step.(type) {
	case action.Render:
		facts.Rendered[a.Revision.ID()] = action.Rendering{Objects: []inventory.Object{
			{Ref: t.ref(), Hash: a.Revision.ID(), Workload: &inventory.WorkloadSpec{Replicas: 1, PodHash: a.Revision.ID()}},
		}}
	case action.Check:
		facts.Checked[a.Revision.ID()] = nil
	case action.Inspect:
		facts.Inspected[a.Object.Key()] = !t.template.Equal(t.record.Revision)
	case action.Compare:
		facts.Matches[a.Revision.ID()] = t.template.Equal(a.Revision)
	case action.Diagnose:
		facts.Diagnosed[a.Object.Key()] = nil
	case action.Lookup:
		facts.Found[a.Ref.Key()] = t.workload
	case action.ReadPods:
		facts.Pods = &action.PodList{Pods: t.pods()}
	case action.ReadManaged:
		facts.Managed = t.snapshot()
	case action.ReadFinalizing:
		facts.Finalizing = &action.Finalizing{}
	case action.KeepFailedLog:
		facts.KeptLog = new(false)
	case action.AskToStart:
		facts.MayStart = new(true)
	default:
		return false
	}
	return true
}

func (w *world) write(t *tenant, step action.Action, observed *situation.Observed) {
	w.writes++
	switch a := step.(type) {
	case action.AddFinalizer:
		t.edit(func(c *v1alpha1.Context) { c.Finalizers = []string{v1alpha1.Finalizer} })
	case action.WriteStatus:
		w.setStatus(t, a.Status)
	case action.Save:
		w.note("%s: saves %v, attempt %s, %v", t.name, a.Record.Revision, describe(a.Record.Attempt), a.Event)
		w.checkSave(t, a.Record, observed.ClassRecord)
		t.record = stored(w, a.Record)
	case action.Scale:
		if w.scale(t, a.Replicas, observed); a.Repair != nil {
			t.repairs.Note(*a.Repair, w.now)
		}
	case action.Apply:
		w.apply(t, a.Items[0], observed)
	case action.Remove:
		if t.pod != nil {
			w.fail("%s: the workload is removed under its pod", t.name)
		}
		t.workload, observed.Facts.Removed[t.ref().Key()] = nil, true
	case action.RemoveFinalizer:
		w.removeContext(t)
	default:
		w.fail("%s: unexpected %T", t.name, step)
	}
}

func (w *world) apply(t *tenant, item action.Item, observed *situation.Observed) {
	if t.pod != nil && !t.pod.revision.Equal(t.record.Revision) {
		w.fail("%s: a new template was applied under a pod", t.name)
	}
	if t.workload == nil {
		t.workload = &inventory.Live{Ref: t.ref(), Managed: true, Owner: inventory.Owner{Class: w.class.Name, Namespace: t.name}, Scale: &inventory.Scale{}}
	}
	if !t.template.Equal(t.record.Revision) {
		t.template, t.ranFor, t.podsEvicted = t.record.Revision, 0, 0
	}
	w.scale(t, item.Replicas, observed)
	t.workload.Fingerprint, t.workload.Version = fmt.Sprint("write-", w.writes), t.template.Version
	observed.Facts.Applied[t.ref().Key()] = true
	// The crash may also come between the apply and its record.
	if w.random.IntN(20) > 0 {
		t.record = t.record.Clone()
		t.record.Objects = action.WithApplied(t.record.Objects, map[inventory.Key]action.Result{t.ref().Key(): {Fingerprint: t.workload.Fingerprint}})
	}
}

func describe(attempt *record.Attempt) string {
	if attempt == nil {
		return "none"
	}
	return fmt.Sprintf("%s (slot %d, %s)", attempt.Cause, attempt.Slot, attempt.State)
}

func (w *world) scale(t *tenant, replicas int32, observed *situation.Observed) {
	w.note("%s: scales %s to %d", t.name, t.template.Version, replicas)
	scale := *t.workload.Scale
	if replicas > 0 && scale.Replicas == 0 {
		w.checkStart(t, observed.ClassRecord)
	}
	scale.Replicas, scale.Observed, scale.ScaledBy, observed.Facts.Pods = replicas, false, "", nil
	t.setScale(scale)
}

func (w *world) setStatus(t *tenant, status v1alpha1.ContextStatus) {
	if !reflect.DeepEqual(status, t.context.Status) {
		w.writes++
		t.edit(func(c *v1alpha1.Context) { c.Status = status })
		w.checkStatus(t)
	}
}

func (w *world) deliver(t *tenant) {
	if t.unsent != nil {
		w.reports[t.name], t.unsent = *t.unsent, nil
	}
}

// restart lets the operator be down for a while. Kubernetes goes on meanwhile.
func (w *world) restart(downFor time.Duration) {
	for _, t := range w.tenants {
		for range 4 {
			w.kubernetes(t)
		}
	}
	w.advance(downFor)
	w.leadingSince = w.now
	w.note("the operator restarts")
	clear(w.reports)
	for _, t := range w.tenants {
		t.unsent, t.seen = nil, len(w.records)-1
		t.relist()
	}
}

package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// This file is the world of the simulation: the real planner and the real rollout decision, around
// a model of Kubernetes that has one Deployment for each tenant.

type flaw int

const (
	sound flaw = iota
	crashes
	neverReady
)

type world struct {
	t                 *testing.T
	random            *rand.Rand
	now, leadingSince time.Time
	log               []string

	class    *v1alpha1.ControllerClass
	versions []string
	settings string
	flaws    map[string]flaw
	// records is every record that the class has had, so that a tenant can read an old one.
	records []*record.Class
	board   map[string]rollout.Member
	tenants []*tenant
	// writes counts everything that the operator wrote.
	writes int
}

type tenant struct {
	context *v1alpha1.Context
	record  *record.Context
	// seen is the position of the class's record that its cache has reached.
	seen int
	// unsent is a report that is still on its way to the class.
	unsent *rollout.Member

	workload  *inventory.Live
	template  record.Revision
	pod       *pod
	overQuota bool

	// healthy is the time that each version and each set of settings has really been ready.
	healthy map[string]time.Duration
	// takes counts how often each revision was taken since anybody last edited anything.
	takes map[string]int
}

type pod struct {
	inventory.Pod
	revision record.Revision
}

func (t *tenant) name() string { return t.context.Namespace }

func (t *tenant) ref() inventory.Ref {
	return inventory.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "controllers", Name: t.name()}
}

func (w *world) note(format string, args ...any) {
	w.log = append(w.log, w.now.Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nrollout: %+v\nafter:\n%s", fmt.Sprintf(format, args...), w.class.Spec.Rollout, strings.Join(w.log[max(0, len(w.log)-40):], "\n"))
}

func (w *world) record() *record.Class { return w.records[len(w.records)-1] }

// flawOf gives what is wrong with a revision. A tenant's poison harms only versions after the first.
func (w *world) flawOf(revision record.Revision) flaw {
	if revision.Values["MODE"] == "poison" && revision.Version != w.versions[0] {
		return neverReady
	}
	return max(w.flaws[revision.Version], w.flaws[revision.Settings])
}

// kubernetes moves one tenant's Deployment and pod a step on.
func (w *world) kubernetes(t *tenant) {
	if t.workload == nil {
		return
	}
	scale := *t.workload.Scale
	scale.Observed, scale.Failure = true, ""
	switch {
	case t.pod != nil && t.pod.Ending():
		t.pod = nil
	case t.pod != nil && scale.Replicas == 0:
		t.pod.EndsBy, t.pod.Ready = w.now.Add(30*time.Second), false
	case t.pod == nil && scale.Replicas > 0 && t.overQuota:
		scale.Failure = "exceeded quota"
	case t.pod == nil && scale.Replicas > 0:
		t.pod = &pod{revision: t.template, Pod: inventory.Pod{
			Name: t.name(), UID: types.UID(fmt.Sprint(len(w.log), w.random.Int())), Node: "node", Workload: t.ref().Key(),
		}}
	case t.pod != nil && t.pod.Ready && w.flawOf(t.pod.revision) == crashes:
		t.pod.Restarts, t.pod.LastStart = t.pod.Restarts+1, w.now
	case t.pod != nil:
		t.pod.Ready = w.flawOf(t.pod.revision) != neverReady
	}
	scale.Total, scale.Available = 0, 0
	if t.pod != nil && !t.pod.Ending() {
		scale.Total = 1
	}
	if scale.Updated = scale.Total; t.pod != nil && t.pod.Ready {
		scale.Available = 1
	}
	t.setScale(scale)
}

func (t *tenant) setScale(scale inventory.Scale) {
	live := *t.workload
	live.Scale, t.workload = &scale, &live
}

// elapse lets Kubernetes and the operator catch up first, since both are much faster than a deadline.
func (w *world) elapse(duration time.Duration) {
	for _, t := range w.tenants {
		for before, writes := t.state(), -1; before != t.state() || writes != w.writes; {
			before, writes = t.state(), w.writes
			w.kubernetes(t)
			w.pass(t, -1)
		}
	}
	w.advance(duration)
}

func (w *world) advance(duration time.Duration) {
	for _, t := range w.tenants {
		if t.pod != nil && t.pod.Ready && t.pod.Restarts == 0 {
			t.healthy[t.pod.revision.Version] += duration
			t.healthy[t.pod.revision.Settings] += duration
		}
	}
	w.now = w.now.Add(duration)
}

// progress changes with each step that Kubernetes takes.
type progress struct {
	scale                  inventory.Scale
	ready, ending, crashed bool
}

func (t *tenant) state() (state progress) {
	if t.workload != nil {
		state.scale = *t.workload.Scale
	}
	if t.pod != nil {
		state.ready, state.ending, state.crashed = t.pod.Ready, t.pod.Ending(), t.pod.Restarts > 0
	}
	return state
}

// decide is the class's reconciler, with a source and shared objects that never fail.
func (w *world) decide() {
	before := w.record()
	next := before.Clone()
	next.Catalog = record.Catalog{Channels: map[string][]string{"stable": w.versions}, Versions: w.versions, Enumerable: true, Packages: map[string]record.Package{}}
	for _, version := range w.versions {
		next.Catalog.Packages[version] = record.Package{Digest: "digest-" + version}
	}
	in := rollout.Input{Class: w.class, Record: next, Settings: w.settings}
	for _, t := range w.tenants {
		member, reported := w.board[t.name()]
		if !reported {
			member = rollout.MemberOf(t.name(), t.record)
			member.Unreported = true
		}
		in.Members = append(in.Members, member)
	}
	next = rollout.Decide(in, w.now).Record
	if versions, settings := rollout.Released(next), rollout.ReleasedSettings(next); len(versions) > 0 && len(settings) > 0 {
		from := record.Subjects{Version: versions[0], Settings: settings[0]}
		next.Shared = record.Shared{Head: from.Version, From: from, Good: from,
			Covers: slices.DeleteFunc(slices.Clone(w.versions), func(version string) bool { return channel.Compare(version, from.Version) > 0 })}
	}
	if inventory.Hash(before) == inventory.Hash(next) {
		return
	}
	w.note("class: versions %v, settings %v, halts %v, grants %v", next.Versions, next.Settings, slices.Collect(maps.Keys(next.Halts)), next.Grants)
	w.checkDecision(before, next)
	w.records = append(w.records, next)
	w.writes++
}

// pass reconciles a tenant. It is cut off after so many writes, as by a crash, unless that is negative.
func (w *world) pass(t *tenant, writesLeft int) {
	namespace := &metav1.ObjectMeta{Name: t.name()}
	observed := plan.Observed{
		Context: t.context, Namespace: namespace, Class: w.class, ClassRecord: w.records[t.seen], ControllerNamespace: "controllers",
		Overrides: map[string][]int{}, Facts: plan.NewFacts(), LeadingSince: w.leadingSince,
	}
	for _, release := range observed.ClassRecord.Settings {
		observed.Overrides[release.Subject] = nil
	}
	observed.Gate = gate.Evaluate(gate.Input{Context: t.context, Namespace: namespace, Class: w.class}, w.now)
	for range 100 {
		observed.Context, observed.Record, observed.Live, observed.Pods = t.context, t.record, map[inventory.Key]*inventory.Live{}, t.pods()
		if t.workload != nil {
			observed.Live[t.ref().Key()] = t.workload
		}
		next := plan.Next(observed, w.now)
		if next.Action == nil {
			t.unsent = &next.Member
			w.setStatus(t, next.Status)
			return
		}
		if w.gather(t, next.Action, &observed.Facts) {
			continue
		}
		if writesLeft--; writesLeft == -1 {
			return
		}
		w.write(t, next.Action, &observed)
	}
	w.fail("%s: the planner goes in circles", t.name())
}

func (t *tenant) pods() []inventory.Pod {
	if t.pod == nil {
		return nil
	}
	return []inventory.Pod{t.pod.Pod}
}

func (w *world) gather(t *tenant, action plan.Action, facts *plan.Facts) bool {
	switch a := action.(type) {
	case plan.Render:
		facts.Rendered[a.Revision.ID()] = plan.Rendering{Objects: []inventory.Object{
			{Ref: t.ref(), Hash: a.Revision.ID(), Workload: &inventory.Workload{Replicas: 1, PodHash: a.Revision.ID()}},
		}}
	case plan.Check:
		facts.Checked[a.Revision.ID()] = nil
	case plan.Inspect:
		facts.Inspected[a.Object.Key()] = !t.template.Equal(t.record.Revision)
	case plan.ReadPods:
		facts.Pods = &plan.PodList{Pods: t.pods()}
	case plan.AskToStart:
		facts.StartAt = new(w.now)
	default:
		return false
	}
	return true
}

func (w *world) write(t *tenant, action plan.Action, observed *plan.Observed) {
	w.writes++
	switch a := action.(type) {
	case plan.AddFinalizer:
		t.edit(func(c *v1alpha1.Context) { c.Finalizers = []string{v1alpha1.Finalizer} })
	case plan.WriteStatus:
		w.setStatus(t, a.Status)
	case plan.Save:
		w.note("%s: saves %v, trial %s, %v", t.name(), a.Record.Revision, describe(a.Record.Trial), a.Event)
		w.checkSave(t, a.Record, observed.ClassRecord)
		t.record = a.Record
	case plan.Scale:
		w.scale(t, a.Replicas, observed)
	case plan.Apply:
		if t.pod != nil && !t.pod.revision.Equal(t.record.Revision) {
			w.fail("%s: a new template was applied under a pod", t.name())
		}
		if t.workload == nil {
			t.workload = &inventory.Live{Ref: t.ref(), Managed: true, Owner: inventory.Owner{Class: w.class.Name, Namespace: t.name()}, Scale: &inventory.Scale{}}
		}
		t.template = t.record.Revision
		w.scale(t, a.Items[0].Replicas, observed)
		t.workload.Fingerprint = fmt.Sprint("write-", w.writes)
		observed.Facts.Applied[t.ref().Key()] = true
		// The crash may also come between the apply and its record.
		if w.random.IntN(20) > 0 {
			t.record = t.record.Clone()
			t.record.Objects = plan.WithApplied(t.record.Objects, map[inventory.Key]plan.Outcome{t.ref().Key(): {Fingerprint: t.workload.Fingerprint}})
		}
	default:
		w.fail("%s: unexpected %T", t.name(), action)
	}
}

func describe(trial *record.Trial) string {
	if trial == nil {
		return "none"
	}
	return fmt.Sprintf("%s (grant %d, ready %v, failed %v)", trial.Cause, trial.Grant, trial.Ready, trial.Failed)
}

func (w *world) scale(t *tenant, replicas int32, observed *plan.Observed) {
	w.note("%s: scales %s to %d", t.name(), t.template.Version, replicas)
	if replicas > 0 && t.workload.Scale.Replicas == 0 {
		w.checkStart(t, observed.ClassRecord)
	}
	scale := *t.workload.Scale
	scale.Replicas, scale.Observed, observed.Facts.Pods = replicas, false, nil
	t.setScale(scale)
}

func (t *tenant) edit(change func(*v1alpha1.Context)) {
	t.context = t.context.DeepCopy()
	change(t.context)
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
		w.board[t.name()], t.unsent = *t.unsent, nil
	}
}

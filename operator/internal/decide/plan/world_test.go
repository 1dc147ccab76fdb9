package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// The tests of this package run the real planner and the real rollout decision in a model of
// Kubernetes that has one Deployment for each tenant. This file is that model.

const deadline = 10 * time.Minute

// flaw is what is wrong with a version or with settings.
type flaw int

const (
	sound flaw = iota
	// needsPatch is a version that works only with patched settings.
	needsPatch
	// breaksObjects is ready, and makes every managed object fail.
	breaksObjects
	crashes
	// isEvicted becomes ready, and loses each of its first ten pods a minute later.
	isEvicted
	neverReady
	unschedulable
)

type world struct {
	t                 *testing.T
	random            *rand.Rand
	now, leadingSince time.Time
	log               []string

	class *v1alpha1.ControllerClass
	// classGone hides the class from the Contexts, as after a deletion by force.
	classGone bool
	versions  []string
	// settings is the class's present id, and stored every id that it has had.
	settings string
	stored   []string
	flaws    map[string]flaw
	patched  map[string]bool
	// records is every record that the class has had, so that a tenant can read an old one.
	records  []*record.Class
	rollouts []v1alpha1.RolloutStatus
	reports  map[string]rollout.Member
	// tenants are the namespaces, with or without a Context.
	tenants []*tenant
	// writes counts everything that the operator wrote.
	writes int

	history
}

type tenant struct {
	name string
	// context is nil while the namespace has none.
	context *v1alpha1.Context
	record  *record.Context
	// seen is the position of the class's record that its cache has reached.
	seen int
	// unsent is a report that is still on its way to the class.
	unsent  *rollout.Member
	repairs repair.History

	workload *inventory.Live
	template record.Revision
	pod      *pod
	object   managedObject
	watch    objectWatch
	idle     sleep.Timer
	// overQuota refuses new pods, and stuck keeps a deleted pod from ending.
	overQuota, stuck bool

	// ranFor is how long the template has been ready in one pod, apart from Stagger's own stops.
	ranFor time.Duration
	// takes counts how often each revision was taken since anybody last edited anything.
	takes map[string]int
	// firstStart is true until the Context takes its second revision.
	firstStart bool
	// everAbsent is true once the namespace has been without a Context.
	everAbsent bool
	// podsEvicted counts those that the template has lost by its own flaw, and evictions the accidents.
	podsEvicted, evictions int
}

type pod struct {
	inventory.Pod
	revision record.Revision
}

// newWorld gives a class on version 1.0.0 whose Contexts all run.
func newWorld(t *testing.T, seed uint64, spec *v1alpha1.Rollout, namespaces ...string) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		class:    &v1alpha1.ControllerClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}, Spec: v1alpha1.ControllerClassSpec{Rollout: spec, TenantValues: []string{"MODE"}}},
		versions: []string{"1.0.0"}, settings: "cfg-0", stored: []string{"cfg-0"}, flaws: map[string]flaw{}, patched: map[string]bool{},
		records: []*record.Class{{}}, reports: map[string]rollout.Member{}, history: newHistory(),
	}
	for _, name := range slices.Sorted(slices.Values(namespaces)) {
		w.tenants = append(w.tenants, &tenant{name: name, object: managedObject{content: 1}, watch: objectWatch{content: 1}})
		w.createContext(w.tenants[len(w.tenants)-1])
	}
	w.settle()
	return w
}

func (t *tenant) ref() inventory.Ref {
	return inventory.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "controllers", Name: t.name}
}

func (w *world) note(format string, args ...any) {
	w.log = append(w.log, w.now.Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nrollout: %+v\nafter:\n%s", fmt.Sprintf(format, args...), w.class.Spec.Rollout, strings.Join(w.log[max(0, len(w.log)-60):], "\n"))
}

func (w *world) record() *record.Class { return w.records[len(w.records)-1] }

func (w *world) withContext() []*tenant {
	return slices.DeleteFunc(slices.Clone(w.tenants), func(t *tenant) bool { return t.context == nil })
}

// flawOfPair gives what is wrong with a version and settings for every tenant.
func (w *world) flawOfPair(pair record.Subjects) flaw {
	version := w.flaws[pair.Version]
	if version == needsPatch {
		if version = neverReady; w.patched[pair.Settings] {
			version = sound
		}
	}
	return max(version, w.flaws[pair.Settings])
}

// flawOf adds a tenant's poison, which harms only versions after the first.
func (w *world) flawOf(revision record.Revision) flaw {
	if revision.Values["MODE"] == "poison" && revision.Version != w.versions[0] {
		return max(neverReady, w.flawOfPair(revision.Subjects()))
	}
	return w.flawOfPair(revision.Subjects())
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
		if !t.stuck {
			t.pod = nil
		}
	case t.pod != nil && scale.Replicas == 0:
		t.pod.EndsBy, t.pod.Ready = w.now.Add(30*time.Second), false
	case t.pod == nil && scale.Replicas > 0 && t.overQuota:
		scale.Failure = "exceeded quota"
	case t.pod == nil && scale.Replicas > 0:
		t.pod = &pod{revision: t.template, Pod: inventory.Pod{
			Name: t.name, UID: types.UID(fmt.Sprint(len(w.log), w.random.Int())), Node: "node", Workload: t.ref().Key(),
		}}
		if w.flawOf(t.template) == unschedulable {
			t.pod.Node = ""
		}
	case t.pod != nil && t.pod.Ready && w.flawOf(t.pod.revision) == crashes:
		t.pod.Restarts, t.pod.LastStart, t.ranFor = t.pod.Restarts+1, w.now, 0
	case t.pod != nil:
		t.pod.Ready = w.flawOf(t.pod.revision) < neverReady
	}
	scale.Total, scale.Available = 0, 0
	if t.pod != nil && !t.pod.Ending() {
		scale.Total = 1
	}
	if scale.Updated = scale.Total; t.pod != nil && t.pod.Ready {
		scale.Available = 1
	}
	t.setScale(scale)
	w.reconcileObject(t)
}

// evict ends a pod at once. The Deployment's status learns of that only at the next step.
func (w *world) evict(t *tenant) {
	if t.pod != nil && !t.pod.Ending() {
		w.note("%s: the pod is evicted", t.name)
		// A pod that Stagger is stopping anyway takes no time with it.
		if t.pod = nil; t.workload.Scale.Replicas > 0 && !t.context.Spec.Paused {
			t.ranFor = 0
		}
	}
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
		if t.pod == nil || !t.pod.Ready || t.pod.Restarts > 0 {
			continue
		}
		if w.flawOf(t.pod.revision) == isEvicted && t.podsEvicted < 10 {
			t.podsEvicted++
			w.noteRun(t, min(duration, time.Minute))
			w.evict(t)
		} else {
			w.noteRun(t, duration)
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

// step lets everybody catch up, and then some time pass.
func (w *world) step(duration time.Duration) {
	for _, t := range w.tenants {
		w.deliver(t)
	}
	w.decide()
	for _, t := range w.tenants {
		t.seen = len(w.records) - 1
	}
	w.elapse(duration)
}

// runUntilQuiet steps by the duration until nothing is written any more.
func (w *world) runUntilQuiet(duration time.Duration) {
	w.t.Helper()
	for round, quiet := 0, 0; quiet < 3; round++ {
		if round > 200 {
			w.fail("it never settles")
		}
		writes := w.writes
		if w.step(duration); w.writes == writes {
			quiet++
		} else {
			quiet = 0
		}
	}
}

// catchUp runs for as long as anything happens without time passing.
func (w *world) catchUp() { w.runUntilQuiet(0) }

// settle runs past every soak and deadline, and checks that every Context is then where it belongs
// or says what it waits for.
func (w *world) settle() {
	w.t.Helper()
	for _, t := range w.tenants {
		t.stuck = false
		w.setWatchLate(t, false)
	}
	w.runUntilQuiet(deadline)
	w.checkSettled()
}

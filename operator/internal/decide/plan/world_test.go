package plan_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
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
// Kubernetes. Each tenant has one workload, and may have an autoscaler and copies of Secrets.

const deadline = 10 * time.Minute

// flaw is what is wrong with a version or with settings.
type flaw int

const (
	sound flaw = iota
	// needsPatch is a version that works only with patched settings.
	needsPatch
	// breaksObjects is ready, and makes every managed object fail.
	breaksObjects
	// failsQuery is ready, and puts the class's query out of its bounds.
	failsQuery
	// failsNewWork is ready and leaves existing objects as they are, and no new one becomes ready.
	failsNewWork
	// neverLeads is ready, never gets its Lease, and so does nothing.
	neverLeads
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
	shape   packageShape
	shared  sharedObjects
	// renders is what happens to the class's render of a version that it has not rendered before.
	renders renderFault
	// missing names the version whose stored package is gone.
	missing string
	// onlyRights names settings that differ from the first in nothing but the rules of the shared role.
	onlyRights string
	// needsInjection is true if no pod becomes ready without what another manager adds to it.
	needsInjection bool
	// login is the content of the class's Secret, or zero if it is missing.
	login int
	// counting is true while the class has the managed objects watched.
	counting bool
	proxies
	// writes counts everything that the operator wrote.
	writes int

	history
}

// packageShape is what every version of the package has.
type packageShape struct {
	statefulSet, autoscaler, secret, elects bool
	// tried is true if it has a shared role, webhook and Job.
	tried bool
	// proxied is true if its pods have the proxy.
	proxied bool
	// login is true if the class has a Secret in classSecrets.
	login bool
	// certificate is true if it generates one, which is due for renewal once, at certificateDue.
	certificate bool
}

type tenant struct {
	name string
	// size is the value that the class takes from the namespace.
	size string
	// orphan is true while the Context is gone and has left its record. context is then a stand-in.
	orphan, everOrphan bool
	ownNamespace       *metav1.ObjectMeta
	// refusesLabels is an admission policy that lets nobody edit the copy's namespace.
	refusesLabels bool
	// secret is the content of the tenant's Secret, or zero if it is missing, and copied that of its copy.
	secret, copied int
	// login is the content of the copy of the class's Secret.
	login int
	// others are the applied objects besides the workload.
	others map[inventory.Key]*inventory.Live
	// injected is true while the pod template has what another manager adds under an ignore rule.
	injected bool
	// renders is what happens to the render of a revision that is not among those rendered.
	renders  renderFault
	rendered map[string]bool
	// ghost is a pod that a dead node has left Terminating.
	ghost *pod
	// evicted are the pods that their kubelet has evicted.
	evicted []types.UID
	// ended are the pods whose end the operator has seen their kubelet report.
	ended []inventory.EndedPod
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
	lease    inventory.Lease
	// leader is the pod that has last renewed the lease.
	leader types.UID
	// probes has the objects of probes by the name of their run.
	probes map[string]*probeObject
	object managedObject
	watch  objectWatch
	idle   sleep.Timer
	// overQuota refuses new pods, and stuck keeps a deleted pod from ending.
	overQuota, stuck bool
	// quotaUnseen makes it a quota that Stagger cannot judge beforehand, such as one with scopes.
	quotaUnseen bool

	// ranFor is how long the template has been ready in one pod, apart from Stagger's own stops.
	ranFor time.Duration
	// takes counts how often each revision was taken since anybody last edited anything.
	takes map[string]int
	// firstStart is true until the Context takes its second revision.
	firstStart bool
	// everAbsent is true once the namespace has been without a Context.
	everAbsent bool
	// podsEvicted counts those that the template has lost by its own flaw.
	podsEvicted int
}

type pod struct {
	inventory.Pod
	revision record.Revision
	// injected and secret are the tenant's when the pod was made.
	injected bool
	secret   int
	crashed  bool
}

// newWorld gives a class on version 1.0.0 whose Contexts all run.
func newWorld(t *testing.T, seed uint64, spec *v1alpha1.Rollout, namespaces ...string) *world {
	return newWorldOf(t, seed, packageShape{}, spec, namespaces...)
}

func newWorldOf(t *testing.T, seed uint64, shape packageShape, spec *v1alpha1.Rollout, namespaces ...string) *world {
	// Most stories are about something else than the implicit canary.
	if spec != nil && spec.FirstSoak == "" {
		spec.FirstSoak = "0s"
	}
	w := &world{
		shape:  shape,
		shared: sharedObjects{live: map[inventory.Key]*inventory.Live{}, rendered: map[record.Subjects]bool{}},
		t:      t,
		random: rand.New(rand.NewPCG(seed, 0)),
		now:    time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		class: &v1alpha1.ControllerClass{
			ObjectMeta: metav1.ObjectMeta{Name: "class"},
			Spec:       v1alpha1.ControllerClassSpec{Rollout: spec, TenantValues: []string{"MODE"}},
		},
		versions: []string{"1.0.0"},
		settings: "cfg-0",
		login:    1,
		stored:   []string{"cfg-0"},
		flaws:    map[string]flaw{},
		patched:  map[string]bool{},
		records:  []*record.Class{{}},
		reports:  map[string]rollout.Member{},
		history:  newHistory(),
	}
	w.upgradeProxy()
	for _, name := range slices.Sorted(slices.Values(namespaces)) {
		w.tenants = append(w.tenants, &tenant{
			name: name, secret: 1, object: managedObject{content: 1}, watch: objectWatch{content: 1},
		})
		w.createContext(w.tenants[len(w.tenants)-1])
	}
	w.settle()
	return w
}

func (t *tenant) controllerNamespace() string { return "copy-" + t.name }

func (t *tenant) namespace() *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Name: t.name, UID: types.UID("uid-" + t.name)}
}

func (w *world) ref(t *tenant) inventory.Ref {
	ref := inventory.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: t.controllerNamespace(), Name: t.name}
	if w.shape.statefulSet {
		ref.Kind = "StatefulSet"
	}
	return ref
}

func (w *world) note(format string, args ...any) {
	w.log = append(w.log, w.now.Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nrollout: %+v\nafter:\n%s",
		fmt.Sprintf(format, args...), w.class.Spec.Rollout, strings.Join(w.log[max(0, len(w.log)-60):], "\n"))
}

func (w *world) describeContexts() (text string) {
	for _, t := range w.withContext() {
		current := meta.FindStatusCondition(t.context.Status.Conditions, v1alpha1.ConditionUpToDate)
		text += fmt.Sprintf("%s: %s\n", t.name, cmp.Or(current, &metav1.Condition{}).Message)
	}
	return text
}

func (w *world) record() *record.Class { return w.records[len(w.records)-1] }

func (w *world) withContext() []*tenant {
	return slices.DeleteFunc(slices.Clone(w.tenants), func(t *tenant) bool { return t.context == nil || t.orphan })
}

// flawOfPair gives what is wrong with a version and settings for every tenant.
func (w *world) flawOfPair(pair record.Subjects) flaw {
	version := w.flaws[pair.Version]
	if version == needsPatch {
		version = neverReady
		if w.patched[pair.Settings] {
			version = sound
		}
	}
	return max(version, w.flaws[pair.Settings])
}

// flawOf adds a tenant's poison, which harms only versions after the first, and a namespace's, which harms all.
func (w *world) flawOf(revision record.Revision) flaw {
	poisoned := revision.Values["MODE"] == "poison" && revision.Version != w.versions[0]
	if poisoned || revision.ProxyImage == missingImage || revision.NamespaceValues["SIZE"] == "poison" {
		return max(neverReady, w.flawOfPair(revision.Subjects()))
	}
	return w.flawOfPair(revision.Subjects())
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
		if t.pod == nil || !t.pod.Ready || t.pod.crashed {
			continue
		}
		if w.flawOf(t.pod.revision) == isEvicted && t.podsEvicted < 10 {
			t.podsEvicted++
			w.noteRun(t, min(duration, time.Minute))
			t.evicted = append(t.evicted, t.pod.UID)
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
		state.ready, state.ending, state.crashed = t.pod.Ready, t.pod.Ending(), t.pod.crashed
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
		if round > 120 {
			w.fail("it never settles: %+v\n%s", w.rollouts, w.describeContexts())
		}
		writes := w.writes
		w.step(duration)
		if w.writes == writes {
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
	w.renders, w.missing = noFault, ""
	for _, t := range w.tenants {
		t.stuck, t.ghost, t.renders, t.refusesLabels, t.object.finalizer = false, nil, noFault, false, false
		w.setWatchLate(t, false)
	}
	w.runUntilQuiet(deadline)
	w.checkSettled()
}

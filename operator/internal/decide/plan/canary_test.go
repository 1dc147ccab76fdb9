package plan_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// canaryWorld has a class whose rollout is empty but for the checks, and a controller that elects a leader.
func canaryWorld(t *testing.T, seed uint64, wanted *v1alpha1.Checks, namespaces ...string) *world {
	// newWorldOf turns the first soak off where a class says nothing.
	w := newWorldOf(t, seed, packageShape{elects: true}, &v1alpha1.Rollout{Checks: wanted}, namespaces...)
	w.class.Spec.Rollout.FirstSoak = ""
	return w
}

// tookVersion names the tenants that have had a pod of a version.
func (w *world) tookVersion(version string) []string {
	return slices.Sorted(maps.Keys(w.started[version]))
}

func (w *world) expectTaken(version string, want ...string) {
	w.t.Helper()
	if got := w.tookVersion(version); !slices.Equal(got, want) {
		w.fail("%s has run in %v, want %v", version, got, want)
	}
}

func (w *world) runFor(minutes int) {
	for range minutes {
		w.catchUp()
		w.step(time.Minute)
	}
	w.catchUp()
}

func TestWithAnEmptyRolloutABrokenVersionHaltsAtTheCanary(t *testing.T) {
	for flaw, want := range map[flaw][]string{
		crashes: {"a"}, neverReady: {"a"}, neverLeads: {"a"}, failsNewWork: {"a"}, breaksObjects: {"a"},
	} {
		w := canaryWorld(t, 0, &v1alpha1.Checks{Probe: thingProbe()}, "a", "b", "c", "d")
		bad := w.release(flaw)
		w.runFor(30)
		if flaw == breaksObjects {
			want = []string{"a", "b"}
		}
		w.expectTaken(bad, want...)
		w.expectRollout(bad, v1alpha1.RolloutHalted, "it failed in a")
		good := w.release(sound)
		w.runFor(7)
		w.expectVersions(good, good, good, good)
	}
}

func TestAClassWithoutARolloutHasACanaryAndHalts(t *testing.T) {
	w := newWorld(t, 0, nil, "a", "b", "c")
	bad := w.release(crashes)
	w.settle()
	w.expectTaken(bad, "a")
	w.expectRollout(bad, v1alpha1.RolloutHalted, "crashed")
}

func TestTheOthersWaitForTheFirstSoakAndNoLonger(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c")
	good := w.release(sound)
	w.runFor(4)
	w.expectTaken(good, "a")
	w.expectRollout(good, v1alpha1.RolloutProgressing, "its canary a to run it alone for 5m0s")
	w.runFor(1)
	w.expectVersions(good, good, good)
	w.expectRollout(good, v1alpha1.RolloutComplete, "")
	if w.counting || w.tenant("b").record.Attempt != nil {
		w.fail("the rollout is over, and the objects are still watched or b still soaks")
	}
}

func TestTheCanaryHasObjectsAndIsWoken(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c")
	w.editObject(w.tenant("a"), false)
	w.sabotage(w.tenant("b"), true)
	w.letSleep(v1alpha1.SleepWhenSettled, "")
	w.settle()
	if !w.tenant("c").asleep() {
		w.fail("c is awake")
	}
	bad := w.release(crashes)
	w.settle()
	w.expectTaken(bad, "c")
	w.expectRollout(bad, v1alpha1.RolloutHalted, "it failed in c")
}

func TestAFirstWaveOfSleepersGetsAFirstSoak(t *testing.T) {
	spec := &v1alpha1.Rollout{FirstSoak: "5m", Waves: []v1alpha1.Wave{{Name: "dev", Namespaces: []string{"dev"}}}}
	w := newWorld(t, 0, spec, "dev", "prod")
	w.editObject(w.tenant("dev"), false)
	w.letSleep(v1alpha1.SleepWhenEmpty, "")
	w.settle()
	bad := w.release(crashes)
	w.settle()
	w.expectTaken(bad, "dev")
}

func TestAfterThreeCanariesAnAdminDecides(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c", "d", "e")
	good := w.release(sound)
	w.runFor(1)
	w.editSpec(w.tenant("a"), func(spec *v1alpha1.ContextSpec) { spec.Paused = true })
	w.runFor(1)
	w.deleteContext(w.tenant("b"))
	w.runFor(1)
	w.editObject(w.tenant("c"), true)
	w.sabotage(w.tenant("c"), true)
	w.settle()
	w.expectTaken(good, "a", "b", "c")
	w.expectRollout(good, v1alpha1.RolloutProgressing, "a (it is stopped), b (it is gone), c (check objects found")
	if want := "kubectl stagger approve class --wave rest --version 1.1.0"; w.rollouts[0].Command != want {
		w.fail("the command is %q", w.rollouts[0].Command)
	}
	w.approve("rest", good)
	w.settle()
	w.expectTaken(good, "a", "b", "c", "d", "e")
}

func TestSettingsGetPastAVersionThatWaitsForAnAdmin(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c", "d")
	w.release(sound)
	for _, name := range []string{"a", "b", "c"} {
		w.runFor(1)
		w.editSpec(w.tenant(name), func(spec *v1alpha1.ContextSpec) { spec.Paused = true })
	}
	settings := w.changeSettings(sound, false)
	w.settle()
	w.expectRuns(w.tenant("d"), "1.0.0", settings)
}

func TestAVersionAndItsSettingsShareOneCanary(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c")
	settings, version := w.changeSettings(sound, true), w.release(needsPatch)
	w.runFor(6)
	for _, tenant := range w.tenants {
		w.expectRuns(tenant, version, settings)
	}
}

func TestANewContextStartsOnWhatIsProved(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b")
	w.deleteContext(w.tenant("b"))
	w.settle()
	bad := w.release(crashes)
	w.decide()
	w.createContext(w.tenant("b"))
	w.settle()
	w.expectTaken(bad, "a")
	w.expectVersions("1.0.0", "1.0.0")
}

func TestATenantsOwnPinWaitsForNoCanary(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b")
	next := w.release(sound)
	w.editSpec(w.tenant("b"), func(spec *v1alpha1.ContextSpec) { spec.Version = next })
	w.catchUp()
	w.expectVersions(next, next)
}

func TestAVersionWithoutLeaderElectionPassesByTheProbe(t *testing.T) {
	w := canaryWorld(t, 0, &v1alpha1.Checks{Probe: thingProbe()}, "a")
	w.renewLease(w.tenant("a"))
	w.shape.elects = false
	good := w.release(sound)
	w.catchUp()
	if status := w.tenant("a").context.Status; status.CurrentVersion == good {
		w.fail("it is ready without a Lease or a probe: %+v", status)
	}
	w.runFor(7)
	w.expectRollout(good, v1alpha1.RolloutComplete, "")
}

func TestAProbeEndsTheWaitForALeaderThatDoesNoWork(t *testing.T) {
	w := canaryWorld(t, 0, &v1alpha1.Checks{Probe: thingProbe()}, "a", "b")
	bad := w.release(neverLeads)
	w.runFor(4)
	w.expectRollout(bad, v1alpha1.RolloutHalted, "holds no Lease")
}

func TestTheLeaderCheckHoldsJustAfterARollback(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a")
	w.release(crashes)
	w.settle()
	// The pod that is back has yet to get its Lease.
	w.shape.elects, w.tenant("a").lease = false, inventory.Lease{}
	bad := w.release(neverLeads)
	w.settle()
	w.expectRollout(bad, v1alpha1.RolloutHalted, "holds no Lease")
}

func TestASoakThatCouldShowNothingNeedsAnApproval(t *testing.T) {
	for words, prepare := range map[string]func(*world){
		"wave canary has a soak but no Context": func(w *world) {
			w.deleteContext(w.tenant("canary-1"))
			w.deleteContext(w.tenant("canary-2"))
		},
		"had a ready managed object, whereas rest has": func(w *world) {
			w.editObject(w.tenant("canary-1"), false)
			w.sabotage(w.tenant("canary-2"), true)
		},
		"the soak in canary-2 ended in doubt": func(w *world) { w.tenant("canary-2").watch.problem = "refused" },
	} {
		w := checkedWorld(t)
		prepare(w)
		w.settle()
		next := w.release(sound)
		w.settle()
		w.expectRollout(next, v1alpha1.RolloutProgressing, words)
		w.expectRuns(w.tenant("rest"), "1.0.0", "cfg-0")
		w.approve("rest", next)
		w.settle()
		w.expectRuns(w.tenant("rest"), next, "cfg-0")
	}
}

func TestAnOptionalWaveMayBeEmptyAndTheNextGetsACanary(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{
		FirstSoak: "5m", Waves: []v1alpha1.Wave{{Name: "dev", Namespaces: []string{"dev"}, Soak: "1h", Optional: true}},
	}, "a", "b")
	good := w.release(sound)
	w.runFor(4)
	w.expectTaken(good, "a")
	w.runFor(1)
	w.expectVersions(good, good)
}

package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// checkedWorld has the tenants canary-1 and canary-2, in a wave with a soak and the objects check, and rest.
func checkedWorld(t *testing.T) *world {
	return newWorld(t, 1, &v1alpha1.Rollout{
		Waves:  []v1alpha1.Wave{{Name: "canary", Namespaces: []string{"canary-*"}, Soak: "5m"}},
		Checks: &v1alpha1.Checks{Objects: &v1alpha1.ObjectsCheck{}},
	}, "canary-1", "canary-2", "rest")
}

// soakingABrokenVersion is a checkedWorld with tenants' Secrets, whose canaries have just taken a version
// that breaks objects. Only the canary that it gives has an object to show that.
func soakingABrokenVersion(t *testing.T) (*world, *tenant) {
	w := newWorldOf(t, 1, packageShape{secret: true}, checkedWorld(t).class.Spec.Rollout,
		"canary-1", "canary-2", "rest")
	w.editObject(w.tenants[1], false)
	w.release(breaksObjects)
	w.catchUp()
	return w, w.tenants[0]
}

func (w *world) expectVersions(want ...string) {
	w.t.Helper()
	var got []string
	for _, t := range w.tenants {
		got = append(got, t.pod.revision.Version)
	}
	if !slices.Equal(got, want) {
		w.fail("the tenants run %v, want %v", got, want)
	}
}

func TestAVersionThatBreaksObjectsHaltsAtTheCanary(t *testing.T) {
	w := checkedWorld(t)
	bad := w.release(breaksObjects)
	w.runUntilQuiet(time.Minute)
	w.settle()
	w.expectVersions("1.0.0", "1.0.0", "1.0.0")
	why := w.record().Halts[bad].Message
	if !strings.Contains(why, "Thing one (no longer ready)") || !strings.Contains(why, "the rollback cured that") {
		w.fail("the halt says %q", why)
	}
}

func TestWhatFailedBeforeTheSwapDoesNotCount(t *testing.T) {
	w := checkedWorld(t)
	w.sabotage(w.tenants[0], true)
	w.release(sound)
	w.settle()
	w.expectVersions("1.1.0", "1.1.0", "1.1.0")
}

func TestTenantsWhoBreakTheirOwnObjectsHaltNothing(t *testing.T) {
	w := checkedWorld(t)
	w.release(sound)
	w.catchUp()
	w.sabotage(w.tenants[0], true)
	w.sabotage(w.tenants[2], true)
	w.settle()
	w.expectVersions("1.0.0", "1.1.0", "1.1.0")
	if len(w.record().HaltedIDs()) > 0 {
		w.fail("halted: %v", w.record().Halts)
	}
}

func TestTheNextWaveWaitsUntilTheBlameIsSettled(t *testing.T) {
	w := checkedWorld(t)
	w.release(sound)
	w.catchUp()
	w.sabotage(w.tenants[0], true)
	for range 8 {
		w.step(time.Minute)
	}
	w.catchUp()
	w.expectVersions("1.0.0", "1.1.0", "1.0.0")
	w.sabotage(w.tenants[0], false)
	w.settle()
	if !w.record().Halted("1.1.0") {
		w.fail("the object healed after the rollback, yet nothing halted")
	}
}

func TestASoakWaitsOnlyForAGraceThatBeganBeforeItsEnd(t *testing.T) {
	w := checkedWorld(t)
	canary := w.tenants[0]
	w.release(sound)
	w.catchUp()
	w.step(4 * time.Minute)
	w.sabotage(canary, true)
	w.step(90 * time.Second)
	w.catchUp()
	if canary.record.Attempt == nil {
		w.fail("the soak ended during a grace")
	}
	w.sabotage(canary, false)
	w.sabotage(canary, true)
	w.catchUp()
	if canary.record.Soaked.Version != "1.1.0" {
		w.fail("the soak waits for a grace that began after its end: %+v", canary.context.Status.Checks)
	}
}

func TestAFailedStartupCheckLeavesStatusOnceThePodIsReady(t *testing.T) {
	w := newWorld(t, 1, &v1alpha1.Rollout{Checks: &v1alpha1.Checks{Startup: &v1alpha1.StartupCheck{}}}, "first")
	w.flaws["1.0.0"] = neverReady
	late := &tenant{name: "late"}
	w.tenants = append(w.tenants, late)
	w.createContext(late)
	w.catchUp()
	late.pod.Restarts = 3
	w.catchUp()
	if len(late.context.Status.Checks) != 1 || late.context.Status.Checks[0].State != v1alpha1.CheckFailed {
		w.fail("after three restarts the checks are %+v", late.context.Status.Checks)
	}
	w.flaws["1.0.0"] = sound
	w.catchUp()
	if len(late.context.Status.Checks) > 0 {
		w.fail("the pod is ready, and the checks are %+v", late.context.Status.Checks)
	}
}

func TestACanaryWithoutItsRecordIsAwaitedAndProvesNothingByBrokenObjects(t *testing.T) {
	w := newWorld(t, 1, checkedWorld(t).class.Spec.Rollout, "canary-1", "rest")
	w.release(breaksObjects)
	w.catchUp()
	w.loseRecord(w.tenants[0])
	w.catchUp()
	w.expectRollout("1.1.0", v1alpha1.RolloutProgressing, "the soak of canary-1")
	w.settle()
	w.expectVersions("1.1.0", "1.0.0")
	w.expectRollout("1.1.0", v1alpha1.RolloutProgressing, "approval")
}

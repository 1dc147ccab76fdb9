package plan_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// sleepingWorld has a wave "canary" with a soak, and every tenant asleep beside a settled object.
func sleepingWorld(t *testing.T, namespaces ...string) (w *world, canary, prod *tenant) {
	w, canary, prod = canaryAndProd(t, namespaces...)
	w.letSleep(v1alpha1.SleepWhenSettled, "")
	w.settle()
	for _, tenant := range w.tenants {
		w.expectAsleep(tenant, "1.0.0")
	}
	return w, canary, prod
}

func (w *world) expectAsleep(t *tenant, version string) {
	w.t.Helper()
	if t.pod != nil || t.template.Version != version || t.context.Status.Phase != v1alpha1.PhaseSleeping {
		w.fail("%s has the pod %v and the template %v, want it asleep on %s: %+v", t.name, t.pod, t.template,
			version, t.context.Status)
	}
}

func (w *world) expectWoken(t *tenant, cause v1alpha1.WakeCause) {
	w.t.Helper()
	if last := t.context.Status.Sleep.LastWakeUp; t.pod == nil || last == nil || last.Cause != cause {
		w.fail("%s has the pod %v and the wake-up %+v, want one for %s", t.name, t.pod, last, cause)
	}
}

func TestAControllerGetsTheWholeIdleTimeAfterEachChange(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.editObject(prod, true)
	w.wait(2 * time.Minute)
	w.expectWoken(prod, v1alpha1.WakeObjectChanged)
	w.editObject(prod, true)
	w.wait(2 * time.Minute)
	w.expectCondition(prod, v1alpha1.ConditionSleeping, metav1.ConditionFalse, v1alpha1.ReasonIdle,
		"the last to change was Thing one")
	w.wait(time.Minute)
	w.expectAsleep(prod, "1.0.0")
}

func TestTimeWithoutAReadyPodIsNotIdle(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	prod.overQuota = true
	w.editObject(prod, true)
	w.wait(time.Hour)
	prod.overQuota = false
	w.wait(2 * time.Minute)
	w.expectRuns(prod, "1.0.0", "cfg-0")
}

func TestAnObjectThatNeverSettlesKeepsItsControllerAwake(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.sabotage(prod, true)
	w.editObject(prod, true)
	w.settle()
	w.expectRuns(prod, "1.0.0", "cfg-0")
	w.expectCondition(prod, v1alpha1.ConditionSleeping, metav1.ConditionFalse, v1alpha1.ReasonAwake,
		"Thing one is not ready")
}

func TestANewContextInAnEmptyNamespaceStartsAsleep(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.deleteContext(prod)
	w.catchUp()
	w.editObject(prod, false)
	w.createContext(prod)
	w.catchUp()
	w.expectAsleep(prod, "1.0.0")
	if prod.context.Status.CurrentVersion != "" {
		t.Errorf("version %s counts as having run", prod.context.Status.CurrentVersion)
	}
}

func TestAWakeUpIsKeptThroughWhateverHoldsTheController(t *testing.T) {
	for name, hold := range map[string]func(*v1alpha1.Context){
		"pause": func(c *v1alpha1.Context) { c.Spec.Paused = true },
		"window": func(c *v1alpha1.Context) {
			c.Spec.Windows = []v1alpha1.Window{{Kind: "deny", Start: "2020-01-01T00:00:00Z"}}
		},
		"suspend": func(c *v1alpha1.Context) { c.Annotations = map[string]string{v1alpha1.SuspendAnnotation: "true"} },
	} {
		t.Run(name, func(t *testing.T) {
			w, canary, prod := sleepingWorld(t)
			canary.edit(hold)
			prod.edit(hold)
			w.catchUp()
			w.editObject(prod, true)
			w.wait(time.Hour)
			if prod.pod != nil {
				w.fail("the wake-up won")
			}
			w.restart(0)
			for _, tenant := range w.tenants {
				tenant.edit(func(c *v1alpha1.Context) { c.Spec, c.Annotations = v1alpha1.ContextSpec{}, nil })
			}
			w.catchUp()
			w.expectWoken(prod, v1alpha1.WakeObjectChanged)
			w.expectAsleep(canary, "1.0.0")
		})
	}
}

func TestAnEditThatWasUndoneBehindALateWatchStillWakes(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.editObject(prod, false)
	w.catchUp()
	w.setWatchLate(prod, true)
	w.editObject(prod, true)
	w.wait(time.Hour)
	w.expectAsleep(prod, "1.0.0")
	w.editObject(prod, false)
	w.setWatchLate(prod, false)
	w.catchUp()
	w.expectWoken(prod, v1alpha1.WakeObjectChanged)
}

func TestAKindThatCannotBeWatchedKeepsTheControllerRunning(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	prod.watch.problem = "the operator may not list Things"
	w.settle()
	w.expectWoken(prod, v1alpha1.WakeCannotSleep)
	w.expectCondition(prod, v1alpha1.ConditionSleeping, metav1.ConditionFalse, v1alpha1.ReasonCannotWatch,
		"may not list Things")
}

func TestWakeEveryWakesOnceInEachPeriod(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.wait(48 * time.Hour)
	w.letSleep(v1alpha1.SleepWhenSettled, "6h")
	w.catchUp()
	w.expectAsleep(prod, "1.0.0")
	first := prod.context.Status.Sleep.NextWakeUp.Time
	w.wait(first.Sub(w.now) - time.Second)
	w.expectAsleep(prod, "1.0.0")
	w.wait(time.Second)
	w.expectWoken(prod, v1alpha1.WakePeriodic)
	w.wait(3 * time.Minute)
	if next := prod.context.Status.Sleep.NextWakeUp; next.Sub(first) != 6*time.Hour {
		t.Errorf("after %s comes %s", first, next)
	}
}

func TestARolloutWakesThreeCanariesAndNobodyElse(t *testing.T) {
	w, _, prod := sleepingWorld(t, "canary-2", "canary-3", "canary-4")
	empty := w.tenant("canary-2")
	w.editObject(empty, false)
	w.settle()
	w.release(sound)
	w.wait(4 * time.Minute)
	for _, name := range []string{"canary", "canary-3", "canary-4"} {
		w.expectRuns(w.tenant(name), "1.1.0", "cfg-0")
		w.expectWoken(w.tenant(name), v1alpha1.WakeRollout)
	}
	w.expectAsleep(empty, "1.1.0")
	w.expectAsleep(prod, "1.0.0")
	w.settle()
	w.expectAsleep(prod, "1.1.0")
	w.expectRollout("1.1.0", v1alpha1.RolloutComplete, "")
	if prod.record.LastWakeUp != nil || prod.context.Status.CurrentVersion != "1.0.0" {
		w.fail("prod has run: %+v", prod.context.Status)
	}
}

func TestAnAwakeCanaryProvesForTheSleepers(t *testing.T) {
	w, canary, prod := sleepingWorld(t, "canary-2")
	w.editObject(canary, true)
	w.catchUp()
	w.release(sound)
	w.settle()
	w.expectAsleep(prod, "1.1.0")
	if woken := w.tenant("canary-2").record.LastWakeUp; woken != nil {
		t.Errorf("a sleeper was woken: %+v", woken)
	}
}

func TestAHaltTakesSleepersBack(t *testing.T) {
	w, _, _ := sleepingWorld(t, "canary-2", "canary-3", "canary-4")
	w.release(neverReady)
	w.settle()
	w.expectHalts("1.1.0")
	for _, tenant := range w.tenants {
		if tenant.pod != nil || tenant.template.Version != "1.0.0" {
			w.fail("%s is left with %v", tenant.name, tenant.template)
		}
	}
	if woken := w.tenant("canary-4").record.LastWakeUp; woken != nil {
		t.Errorf("a sleeper was woken: %+v", woken)
	}
}

func TestAPinIsTakenAsleepAndTriedAtTheNextWakeUp(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.release(sound)
	w.settle()
	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Values = map[string]string{"MODE": "poison"} })
	w.wait(24 * time.Hour)
	w.expectAsleep(prod, "1.1.0")
	w.editObject(prod, true)
	w.wait(deadline - time.Minute)
	if prod.pod == nil || prod.pod.Ready {
		w.fail("the deadline did not begin with the wake-up")
	}
	w.wait(time.Minute)
	w.expectCondition(prod, v1alpha1.ConditionStalled, metav1.ConditionTrue,
		v1alpha1.ReasonRolledBack, "not ready within")
	if !prod.pod.Ready {
		w.fail("the rollback does not run")
	}
}

func TestAWakeUpNeedsNoSlotAndIgnoresHold(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.release(sound)
	w.settle()
	w.class.Spec.Rollout.Hold = true
	w.editClass("admin holds the rollout")
	w.editObject(prod, true)
	w.catchUp()
	w.expectRuns(prod, "1.1.0", "cfg-0")
}

func TestALostRecordWakesTheController(t *testing.T) {
	w, _, prod := sleepingWorld(t)
	w.loseRecord(prod)
	w.editObject(prod, true)
	w.catchUp()
	w.expectRuns(prod, "1.0.0", "cfg-0")
}

func TestASoakInTheLastWaveWakesSleepersToo(t *testing.T) {
	for _, flaw := range []flaw{sound, neverReady} {
		w := newWorld(t, 0, &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "all", Soak: "5m"}}}, "a", "b", "c", "d")
		w.letSleep(v1alpha1.SleepWhenSettled, "")
		w.settle()
		w.release(flaw)
		w.settle()
		if flaw == sound {
			w.expectRollout("1.1.0", v1alpha1.RolloutComplete, "")
			w.expectAsleep(w.tenant("d"), "1.1.0")
		} else {
			w.expectHalts("1.1.0")
			w.expectAsleep(w.tenant("d"), "1.0.0")
		}
		first, last := w.tenant("a").record.LastWakeUp, w.tenant("d").record.LastWakeUp
		if first == nil || first.Cause != v1alpha1.WakeRollout || last != nil {
			w.fail("the first was woken by %+v, and the last by %+v", first, last)
		}
	}
}

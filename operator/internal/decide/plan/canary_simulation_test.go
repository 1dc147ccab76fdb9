package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// These histories have a class with no waves, and tenants whose objects and nodes behave as real ones do.

// everydayWorld has one tenant, the first that it returns, that does all it can to decide for the others.
func everydayWorld(t *testing.T, seed uint64, probe bool) (*world, *tenant) {
	random := rand.New(rand.NewPCG(seed, 2))
	checks := &v1alpha1.Checks{}
	if probe {
		checks.Probe = thingProbe()
	}
	w := canaryWorld(t, seed, checks, []string{"a", "b", "c", "d", "e", "f"}[:4+random.IntN(3)]...)
	for _, tenant := range w.tenants {
		tenant.object.slowBy = pick(random, 0, time.Minute, 8*time.Minute)
		w.editObject(tenant, random.IntN(4) > 0)
	}
	if random.IntN(2) == 0 {
		w.letSleep(pick(random, v1alpha1.SleepWhenEmpty, v1alpha1.SleepWhenSettled), "")
	}
	w.settle()
	return w, pick(random, w.tenants[0], pick(random, w.tenants...))
}

// everydayMinute lets objects fail for a moment or be edited, and nodes be drained.
func (w *world) everydayMinute(hostile *tenant) {
	for _, t := range w.tenants {
		switch n := w.random.IntN(100); {
		case t == hostile:
			w.misbehave(t)
		case n < 10 && !t.object.failing:
			t.object.failsUntil = w.now.Add(time.Minute)
		case n < 14 && t.object.content != 0 && !t.object.failing:
			w.editObject(t, true)
		case n < 17:
			w.evict(t)
		}
	}
	w.runFor(1)
}

func (w *world) misbehave(t *tenant) {
	if t.context == nil {
		w.createContext(t)
		return
	}
	switch w.random.IntN(16) {
	case 0, 1, 2:
		w.sabotage(t, !t.object.sabotaged)
	case 3:
		w.editObject(t, w.random.IntN(3) > 0)
	case 4:
		w.editSpec(t, func(spec *v1alpha1.ContextSpec) { spec.Paused = !spec.Paused })
	case 5:
		w.tenantRetries(t)
	case 6:
		clear(t.probes)
	case 7, 8, 9:
		w.evict(t)
	case 10:
		if t.context.DeletionTimestamp == nil && !t.context.Spec.Paused {
			w.deleteContext(t)
		}
	}
}

func TestAGoodVersionGoesThroughUnaidedWhateverOneTenantDoes(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*histories/5; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			w, hostile := everydayWorld(t, uint64(seed), seed%2 == 0)
			good := w.release(sound)
			isBehind := func(t *tenant) bool { return t != hostile && t.template.Version != good }
			for minutes := 0; slices.ContainsFunc(w.tenants, isBehind); minutes++ {
				w.everydayMinute(hostile)
				if w.record().Halted(good) || minutes > 120 {
					w.fail("after %d minutes with %s hostile: %+v", minutes, hostile.name, w.rollouts)
				}
			}
		})
	}
}

func TestNoBrokenVersionGetsPastTheCanaries(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*histories/10; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			w, hostile := everydayWorld(t, uint64(seed), true)
			bad := w.release(pick(w.random, breaksObjects, failsNewWork, neverLeads, crashes, neverReady))
			for range 60 {
				w.everydayMinute(hostile)
			}
			took := slices.DeleteFunc(w.tookVersion(bad), func(name string) bool { return name == hostile.name })
			if len(took) > 2 || !w.record().Halted(bad) {
				w.fail("it has run in %v, with %s hostile: %+v", took, hostile.name, w.rollouts)
			}
		})
	}
}

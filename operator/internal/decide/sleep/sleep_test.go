package sleep_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/readiness"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func input(when v1alpha1.SleepCondition, objects ...*checks.Object) sleep.Input {
	return sleep.Input{
		Rule:     policy.SleepRule{When: when, After: time.Minute},
		Context:  &v1alpha1.Context{},
		Snapshot: checks.Snapshot{Objects: objects},
		Now:      noon,
	}
}

func ready(name string, content uint64) *checks.Object {
	return &checks.Object{
		Kind:    "Thing",
		Name:    name,
		ID:      content,
		Content: content,
		Status:  readiness.Status{Ready: true},
	}
}

func TestBusyNamesTheFirstObjectThatNeedsTheController(t *testing.T) {
	failing, deleting, held := ready("b", 2), ready("c", 3), ready("a", 4)
	failing.Ready, deleting.Deleting, held.Ready, held.Held = false, true, false, true
	for want, in := range map[string]sleep.Input{
		"":                            input(v1alpha1.SleepWhenSettled, ready("z", 1), held),
		"Thing b is not ready":        input(v1alpha1.SleepWhenSettled, deleting, failing, held),
		"Thing c is being deleted":    input(v1alpha1.SleepWhenSettled, ready("a", 1), deleting),
		"the namespace holds Thing a": input(v1alpha1.SleepWhenEmpty, ready("z", 1), held),
	} {
		if got := in.Busy(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnyDifferenceInTheObjectsWakesAndTheirOrderDoesNot(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var objects []*checks.Object
		for i := range 1 + random.IntN(20) {
			objects = append(objects, ready(fmt.Sprint(i), random.Uint64()))
		}
		asleep := input(v1alpha1.SleepWhenSettled, objects...).Begin(inventory.Requests{})
		random.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
		if woken := input(v1alpha1.SleepWhenSettled, objects...).Changed(asleep); woken != nil {
			t.Fatalf("seed %d: another order wakes: %+v", seed, woken)
		}
		other := ready("other", random.Uint64())
		for _, changed := range [][]*checks.Object{
			objects[1:], append(slices.Clone(objects), other), append(slices.Clone(objects[1:]), other),
		} {
			woken := input(v1alpha1.SleepWhenSettled, changed...).Changed(asleep)
			if woken == nil || woken.Cause != v1alpha1.WakeObjectChanged {
				t.Fatalf("seed %d: %d objects in place of %d give %+v", seed, len(changed), len(objects), woken)
			}
		}
	}
}

func TestAMarkerWakesOnlyWhenItComesOff(t *testing.T) {
	object := ready("a", 1)
	in := input(v1alpha1.SleepWhenSettled, object)
	asleep := in.Begin(inventory.Requests{})
	object.Held = true
	if in.Changed(asleep) != nil {
		t.Fatal("the marker wakes")
	}
	asleep.Held, object.Held = in.NewlyHeld(asleep), false
	if woken := in.Changed(asleep); woken == nil || woken.Cause != v1alpha1.WakeMarkerRemoved {
		t.Errorf("taking it off gives %+v", woken)
	}
}

func TestTheWakeAnnotation(t *testing.T) {
	in := input(v1alpha1.SleepWhenEmpty)
	asleep := in.Begin(inventory.Requests{})
	for value, keepsAwake := range map[string]bool{
		"now":                       false,
		"2030-01-01T11:00:00Z":      false,
		"2030-01-01T13:00:00Z":      true,
		" 2030-01-01t13:00:00z\r\n": true,
	} {
		in.Context.Annotations = map[string]string{v1alpha1.WakeAnnotation: value}
		if why, _ := in.Requested(); in.AskedToWake(asleep) == nil || (why != "") != keepsAwake {
			t.Errorf("%q gives %v, and %q", value, in.AskedToWake(asleep), why)
		}
		if again := in.AskedToWake(in.Begin(inventory.Requests{})); (again != nil) != keepsAwake {
			t.Errorf("%q gives %v in the next sleep", value, again)
		}
	}
}

func TestAControllerThatKeepsWakingItselfWaitsLongerEachTime(t *testing.T) {
	for interruptions, want := range map[int]time.Duration{
		0:       time.Minute,
		1:       time.Minute,
		2:       2 * time.Minute,
		5:       16 * time.Minute,
		1 << 30: 65536 * time.Minute,
	} {
		if got := input(v1alpha1.SleepWhenEmpty).Patience(&record.WakeUp{Interruptions: interruptions}); got != want {
			t.Errorf("after %d interruptions it waits %s, want %s", interruptions, got, want)
		}
	}
}

func TestPeriodicWakeUpsAreSpreadOverThePeriod(t *testing.T) {
	rule := policy.SleepRule{When: v1alpha1.SleepWhenSettled, WakeEvery: 10 * time.Hour}
	var byHour [10]int
	for i := range 1000 {
		context := &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i), Name: "demo"}}
		next := sleep.NextPeriodic(rule, context, &record.Sleep{Since: noon})
		if !next.After(noon) || next.Sub(noon) > rule.WakeEvery ||
			sleep.NextPeriodic(rule, context, &record.Sleep{Since: next}).Sub(next) != rule.WakeEvery {
			t.Fatalf("%s wakes at %s", context.Namespace, next)
		}
		byHour[(next.Sub(noon)-1)/time.Hour]++
	}
	if slices.Min(byHour[:]) < 70 || slices.Max(byHour[:]) > 130 {
		t.Errorf("the wake-ups in each hour are %v", byHour)
	}
}

func TestAnotherContentAtTheSameGenerationWakesNothing(t *testing.T) {
	at := func(content, generation uint64) sleep.Input {
		object := ready("db", content)
		object.ByGeneration = generation
		return input(v1alpha1.SleepWhenSettled, object)
	}
	asleep := at(1, 1).Begin(inventory.Requests{})
	defaulted, marked, edited := at(2, 1).Changed(asleep), at(1, 2).Changed(asleep), at(2, 2).Changed(asleep)
	if defaulted != nil || marked != nil || edited == nil {
		t.Errorf("a new default gives %+v, a marker in the spec %+v, and an edit %+v", defaulted, marked, edited)
	}
}

func TestTheEndOfAnObjectsOwnSuspensionWakes(t *testing.T) {
	over, object := ready("over", 1), ready("db", 2)
	over.SuspendedUntil, object.SuspendedUntil = noon.Add(-time.Hour), noon.Add(time.Hour)
	in := input(v1alpha1.SleepWhenSettled, over, object)
	asleep, timer := in.Begin(inventory.Requests{}), in.Continue(sleep.Timer{}, nil, nil)
	if woken := in.Changed(asleep); woken != nil || !in.NextResume().Equal(object.SuspendedUntil) {
		t.Errorf("before the end, the wake-up is %+v and the next look at %s", woken, in.NextResume())
	}
	in.Now = object.SuspendedUntil
	if woken := in.Changed(asleep); woken == nil || woken.Message != "the suspension of Thing db has run out" {
		t.Errorf("at the end, the wake-up is %+v", woken)
	}
	if since := in.Continue(timer, nil, nil).Since; !since.Equal(in.Now) {
		t.Errorf("a controller that is still awake counts as idle since %s", since)
	}
}

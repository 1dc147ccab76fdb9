package checks

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func minute(n int) time.Time { return time.Date(2030, time.January, 1, 0, n, 0, 0, time.UTC) }

// tenMinutes is the soak of every test, and the grace is the default of two minutes.
var tenMinutes = Soak{Since: minute(0), End: minute(10)}

// thing is a managed object as its tenant and its controller see it. The zero value is ready.
type thing struct {
	name, uid                       string
	edits, observedEdits            int64
	failing, suspended, terminating bool
}

func (th thing) whole() *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": th.name, "uid": th.name + th.uid, "generation": 1 + th.edits},
		"spec":     map[string]any{"size": th.edits},
		"status": map[string]any{"observedGeneration": 1 + th.observedEdits, "conditions": []any{
			map[string]any{"type": "Ready", "status": map[bool]string{false: "True", true: "False"}[th.failing]},
		}},
	}}
	if th.suspended {
		object.SetAnnotations(map[string]string{v1alpha1.SuspendAnnotation: "true"})
	}
	if th.terminating {
		_ = unstructured.SetNestedField(object.Object, "2030-01-01T00:00:00Z", "metadata", "deletionTimestamp")
	}
	return object
}

var thingKind = KindOf(nil, schema.GroupVersionKind{Kind: "Thing"})

// seen gives things that came into their state at a minute of the soak.
func seen(since int, things ...thing) (snapshot Snapshot) {
	for _, th := range things {
		snapshot.Objects = append(snapshot.Objects, thingKind.Reduce(th.whole(), nil, false, minute(since)))
	}
	return snapshot
}

func baselineOf(snapshot Snapshot) *record.Baseline {
	return TakeBaseline(snapshot, record.ObjectStates{})
}

func expect(t *testing.T, name string, got Result, state v1alpha1.CheckState, words string) {
	t.Helper()
	if got.State != state || !strings.Contains(got.Message, words) {
		t.Errorf("%s: got %s %q, want %s with %q", name, got.State, got.Message, state, words)
	}
}

func TestWhenAnObjectIsBroken(t *testing.T) {
	const passing, waiting, failed = v1alpha1.CheckPassing, v1alpha1.CheckWaiting, v1alpha1.CheckFailed
	for name, tc := range map[string]struct {
		before, after thing
		since, now    int
		state         v1alpha1.CheckState
		words         string
	}{
		"still ready":                  {thing{}, thing{}, 0, 5, passing, "0 of 1 objects are broken"},
		"within its grace":             {thing{}, thing{failing: true}, 4, 5, waiting, "a grace of 2m0s"},
		"at the end of its grace":      {thing{}, thing{failing: true}, 3, 5, failed, "(no longer ready)"},
		"failing since the swap":       {thing{}, thing{failing: true}, -5, 1, waiting, "a grace"},
		"a grace before the soak ends": {thing{}, thing{failing: true}, 9, 10, waiting, "a grace"},
		"a grace after the soak ends":  {thing{}, thing{failing: true}, 10, 11, passing, "0 of 1"},
		"failing before too":           {thing{failing: true}, thing{failing: true}, 0, 5, passing, "0 of 1"},
		"failing on a new spec": {
			thing{},
			thing{failing: true, edits: 1, observedEdits: 1},
			0,
			5,
			waiting,
			"have not become ready",
		},
		"created again": {thing{}, thing{failing: true, uid: "new"}, 0, 5, waiting, "have not become ready"},
		"new, and never ready": {
			thing{}, thing{failing: true, uid: "new"}, 9, 10, v1alpha1.CheckInconclusive, "have not become ready",
		},
		"new after the soak ends":   {thing{}, thing{failing: true, uid: "new"}, 10, 11, passing, "0 of 1"},
		"an edit that is ignored":   {thing{failing: true}, thing{edits: 1}, 0, 5, failed, "(edit not observed)"},
		"ignored before too":        {thing{edits: 1}, thing{edits: 1}, 0, 5, passing, "0 of 1"},
		"ignored, and edited again": {thing{edits: 1}, thing{edits: 2}, 0, 5, waiting, "have not become ready"},
		"edited while suspended": {
			thing{edits: 1, suspended: true},
			thing{edits: 1},
			0,
			5,
			failed,
			"(edit not observed)",
		},
		"suspended":     {thing{}, thing{failing: true, suspended: true}, 0, 5, passing, "0 of 0"},
		"being deleted": {thing{}, thing{failing: true, terminating: true}, 0, 5, passing, "0 of 0"},
	} {
		expect(t, name, Objects(v1alpha1.Checks{}, baselineOf(seen(-10, tc.before)), seen(tc.since, tc.after),
			tenMinutes, minute(tc.now)), tc.state, tc.words)
	}
}

func TestARestartAfterTheSoaksEndHidesNoBrokenObject(t *testing.T) {
	listed := Snapshot{Objects: []*Object{thingKind.Reduce(thing{failing: true}.whole(), nil, true, minute(20))}}
	baseline := baselineOf(seen(-10, thing{}))
	expect(t, "at once", Objects(v1alpha1.Checks{}, baseline, listed, tenMinutes, minute(20)),
		v1alpha1.CheckWaiting, "a grace")
	expect(t, "after a grace", Objects(v1alpha1.Checks{}, baseline, listed, tenMinutes, minute(22)),
		v1alpha1.CheckFailed, "no longer ready")
}

func TestWhatTheObjectsCheckCannotSeeIsNoPass(t *testing.T) {
	denied, healthy := Snapshot{Problem: "denied"}, seen(0, thing{})
	for name, tc := range map[string]struct {
		before, after Snapshot
		state         v1alpha1.CheckState
		words         string
	}{
		"loading":           {healthy, Snapshot{Loading: true}, v1alpha1.CheckWaiting, "still being listed"},
		"unreadable":        {healthy, denied, v1alpha1.CheckInconclusive, "cannot be read: denied"},
		"unreadable before": {denied, healthy, v1alpha1.CheckInconclusive, "before the swap: denied"},
		"partly readable": {
			healthy,
			Snapshot{Objects: seen(0, thing{failing: true}).Objects, Problem: "denied"},
			v1alpha1.CheckFailed,
			"no longer ready",
		},
		"simply empty": {Snapshot{}, Snapshot{}, v1alpha1.CheckPassing, "0 managed objects"},
	} {
		expect(t, name, Objects(v1alpha1.Checks{}, baselineOf(tc.before), tc.after, tenMinutes, minute(5)),
			tc.state, tc.words)
	}
}

// things gives some things, of which the first are failing.
func things(count, failing int) (all []thing) {
	for i := range count {
		all = append(all, thing{name: fmt.Sprint("thing-", i), failing: i < failing})
	}
	return all
}

func TestMaxBrokenAndTheCure(t *testing.T) {
	baseline := baselineOf(seen(-10, things(19, 0)...))
	for maxBroken, tolerated := range map[string]int{"0": 0, "3": 3, "5%": 0, "10%": 1, "50%": 9} {
		check := v1alpha1.Checks{Objects: &v1alpha1.ObjectsCheck{MaxBroken: new(intstr.Parse(maxBroken))}}
		expect(t, maxBroken, Objects(check, baseline, seen(0, things(19, tolerated)...), tenMinutes, minute(5)),
			v1alpha1.CheckPassing, fmt.Sprint(tolerated, " of 19"))
		got := Objects(check, baseline, seen(0, things(19, tolerated+1)...), tenMinutes, minute(5))
		expect(t, maxBroken, got, v1alpha1.CheckFailed, "Thing thing-0")
		if got.Cure == nil {
			continue
		}
		// With one of them still broken, the version may have broken no more than is tolerated.
		if ObjectsCured(*got.Cure, seen(6, things(19, 1)...)) || !ObjectsCured(*got.Cure, seen(6, things(19, 0)...)) {
			t.Errorf("%s: the cure does not take exactly all %d objects", maxBroken, tolerated+1)
		}
	}
}

func TestWhatATenantMendsItselfIsNoCure(t *testing.T) {
	cure := Objects(v1alpha1.Checks{}, baselineOf(seen(-10, thing{})), seen(0, thing{failing: true}),
		tenMinutes, minute(5)).Cure
	for _, mended := range []thing{
		{edits: 1, observedEdits: 1},
		{uid: "new"},
		{suspended: true},
		{terminating: true},
		{name: "other"},
	} {
		if ObjectsCured(*cure, seen(6, mended)) {
			t.Errorf("%+v counts as cured by the rollback", mended)
		}
	}
}

func TestOfVeryManyObjectsOneSampleIsCompared(t *testing.T) {
	const count = maxObjects + 1000
	baseline := baselineOf(seen(-10, things(count, 0)...))
	got := Objects(v1alpha1.Checks{}, baseline, seen(0, things(count, count)...), tenMinutes, minute(5))
	expect(t, "all fail", got, v1alpha1.CheckFailed, "5000 of 5000 objects")
	if len(baseline.Ready) != 2*maxObjects || *got.Objects != count || len(got.Message) > 1000 ||
		!ObjectsCured(*got.Cure, seen(6, things(count, 0)...)) {
		t.Errorf("the baseline has %d of %d objects, and the message is %s",
			len(baseline.Ready), *got.Objects, got.Message)
	}
}

func TestAGraceRunsOnUntilTheStateChanges(t *testing.T) {
	first := thingKind.Reduce(thing{edits: 1}.whole(), nil, false, minute(1))
	for next, since := range map[thing]int{
		{edits: 2}:                   1,
		{edits: 2, observedEdits: 1}: 2,
		{edits: 1, uid: "new"}:       2,
		{edits: 1, suspended: true}:  2,
	} {
		if got := thingKind.Reduce(next.whole(), first, false, minute(2)).Since; !got.Equal(minute(since)) {
			t.Errorf("%+v is in its state since %s, want minute %d", next, got, since)
		}
	}
}

func TestAKindsOwnSuspendMarkerLeavesAnObjectOut(t *testing.T) {
	marked := thing{}.whole()
	marked.SetAnnotations(map[string]string{"a.io/mode": "off"})
	marked.Object["spec"] = map[string]any{"suspend": true}
	for marker, want := range map[v1alpha1.SuspendMarker]bool{
		{Field: "spec.suspend"}:                 true,
		{Annotation: "a.io/mode", Value: "off"}: true,
		{Annotation: "a.io/mode"}:               false,
		{Field: "spec.paused"}:                  false,
	} {
		kind := KindOf([]v1alpha1.ManagedKind{{Kind: "*", Suspend: &marker}}, thingKind.GroupVersionKind)
		if got := kind.Reduce(marked, nil, false, minute(0)).LeftOut; got != want {
			t.Errorf("with %+v, left out is %t", marker, got)
		}
	}
}

func TestRandomNamespacesAgreeWithTheRule(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		change := func(th thing) thing {
			th.edits += random.Int64N(3) / 2
			th.failing, th.suspended = random.IntN(3) == 0, random.IntN(6) == 0
			if random.IntN(3) > 0 {
				th.observedEdits = th.edits
			}
			return th
		}
		var before, after Snapshot
		broken, failing, now := 0, 0, random.IntN(10)
		for _, th := range things(random.IntN(8), 0) {
			was, since := change(th), random.IntN(now+3)-2
			is := change(was)
			before.Objects, after.Objects = append(before.Objects, seen(-10, was).Objects...),
				append(after.Objects, seen(since, is).Objects...)
			regressed := !was.failing && was.edits == was.observedEdits && is.edits == was.edits && is.failing
			ignored := is.edits != is.observedEdits && (was.edits == was.observedEdits || was.suspended)
			if (regressed || ignored) && !is.suspended && now >= max(0, since)+2 {
				broken++
			}
			unready := is.edits != was.edits && (is.failing || is.edits != is.observedEdits)
			if (regressed || ignored || unready) && !is.suspended {
				failing++
			}
		}
		judge := func(snapshot Snapshot, at time.Time) Result {
			return Objects(v1alpha1.Checks{}, baselineOf(before), snapshot, tenMinutes, at)
		}
		got := judge(after, minute(now))
		if (got.State == v1alpha1.CheckFailed) != (broken > 0) ||
			(broken > 0 && !strings.HasPrefix(got.Message, fmt.Sprint(failing, " of "))) {
			t.Fatalf("seed %d: %d are broken, but the result is %+v", seed, broken, got)
		}
		if !got.Wake.IsZero() && got.State == v1alpha1.CheckWaiting &&
			(judge(after, got.Wake.Add(-1)).State != got.State ||
				judge(after, got.Wake).State != v1alpha1.CheckFailed) {
			t.Fatalf("seed %d: the result does not change at its wake time: %+v", seed, got)
		}
		if got.Cure != nil && ObjectsCured(*got.Cure, after) {
			t.Fatalf("seed %d: the objects are cured though nothing has changed", seed)
		}
		if unchanged := judge(before, minute(now)); unchanged.State != v1alpha1.CheckPassing {
			t.Fatalf("seed %d: objects that did not change give %+v", seed, unchanged)
		}
		// A message that depended on the order would rewrite the status on every pass.
		slices.Reverse(before.Objects)
		slices.Reverse(after.Objects)
		if !reflect.DeepEqual(judge(after, minute(now)), got) {
			t.Fatalf("seed %d: the result depends on the objects' order", seed)
		}
	}
}

func TestASoakThatResumesAtItsEndStillWaitsForWhatBrokeBefore(t *testing.T) {
	resumed := Soak{Since: minute(11), End: minute(11)}
	baseline, broken := baselineOf(seen(-10, thing{})), seen(9, thing{failing: true})
	expect(t, "at once", Objects(v1alpha1.Checks{}, baseline, broken, resumed, minute(11)),
		v1alpha1.CheckWaiting, "a grace")
	expect(t, "after a grace", Objects(v1alpha1.Checks{}, baseline, broken, resumed, minute(13)),
		v1alpha1.CheckFailed, "no longer ready")
}

func TestWithoutABaselineOnlyReadyObjectsProveAnything(t *testing.T) {
	expect(t, "ready", Objects(v1alpha1.Checks{}, nil, seen(0, thing{}), tenMinutes, minute(10)),
		v1alpha1.CheckPassing, "0 of 1")
	expect(t, "not ready",
		Objects(v1alpha1.Checks{}, nil, seen(0, thing{name: "db", failing: true}), tenMinutes, minute(10)),
		v1alpha1.CheckInconclusive, "Thing db")
}

func TestARetryBeforeTheCureFindsTheSameObjectsBroken(t *testing.T) {
	for _, th := range []thing{{failing: true}, {edits: 1}} {
		first := Objects(v1alpha1.Checks{}, baselineOf(seen(-10, thing{})), seen(0, th), tenMinutes, minute(5))
		again := TakeBaseline(seen(0, th), first.Cure.Broken)
		expect(t, fmt.Sprintf("%+v", th), Objects(v1alpha1.Checks{}, again, seen(0, th), tenMinutes, minute(5)),
			v1alpha1.CheckFailed, "1 of 1")
	}
}

func TestAnObjectIsKnownAgainWhateverElseThanAnEditHasChangedIt(t *testing.T) {
	for name, change := range map[string]func(*unstructured.Unstructured){
		"a new default": func(o *unstructured.Unstructured) {
			o.Object["spec"] = map[string]any{"size": int64(0), "mode": "standard"}
		},
		"another API version": func(o *unstructured.Unstructured) {
			o.SetAPIVersion("example.com/v2")
			o.SetGeneration(0)
		},
		"a status of no subresource": func(o *unstructured.Unstructured) { o.SetGeneration(7) },
	} {
		whole := thing{failing: true}.whole()
		change(whole)
		now := Snapshot{Objects: []*Object{thingKind.Reduce(whole, nil, false, minute(0))}}
		expect(t, name, Objects(v1alpha1.Checks{}, baselineOf(seen(-10, thing{})), now, tenMinutes, minute(5)),
			v1alpha1.CheckFailed, "no longer ready")
	}
}

func TestAFailureNamesEveryObjectThatIsFailing(t *testing.T) {
	all := things(7, 7)
	now := Snapshot{Objects: slices.Concat(seen(0, all[0]).Objects, seen(1, all[1:]...).Objects)}
	got := Objects(v1alpha1.Checks{}, baselineOf(seen(-10, things(7, 0)...)), now, tenMinutes, minute(2))
	expect(t, "one is past its grace", got, v1alpha1.CheckFailed, "7 of 7 objects are broken")
	for _, th := range all {
		expect(t, th.name, got, v1alpha1.CheckFailed, th.name)
	}
}

func TestANewObjectThatNeverBecomesReady(t *testing.T) {
	old := seen(-10, thing{name: "old"})
	bare := thing{name: "new"}.whole()
	delete(bare.Object, "status")
	silent := thingKind.Reduce(bare, nil, false, minute(3))
	failing := thingKind.Reduce(thing{name: "new", failing: true}.whole(), silent, false, minute(4))
	edited := thingKind.Reduce(thing{name: "new", failing: true, edits: 1, observedEdits: 1}.whole(), failing, false,
		minute(11))
	for name, object := range map[string]*Object{"no status": silent, "failing": failing, "edited again": edited} {
		now := Snapshot{Objects: append(slices.Clone(old.Objects), object)}
		expect(t, name, Objects(v1alpha1.Checks{}, baselineOf(old), now, tenMinutes, minute(12)),
			v1alpha1.CheckInconclusive, "Thing new")
		probed := v1alpha1.Checks{Probe: &v1alpha1.ProbeCheck{}}
		expect(t, name, Objects(probed, baselineOf(old), now, tenMinutes, minute(12)),
			v1alpha1.CheckPassing, "Thing new")
	}
	expect(t, "a kind without status",
		Objects(v1alpha1.Checks{}, baselineOf(Snapshot{}), Snapshot{Objects: []*Object{silent}},
			tenMinutes, minute(12)),
		v1alpha1.CheckPassing, "0 of 1")
}

func TestOnlyAReadyObjectExercisesAController(t *testing.T) {
	for want, all := range map[bool][]Snapshot{
		true:  {seen(0, thing{}), seen(0, things(2, 1)...)},
		false: {{}, seen(0, thing{failing: true}), seen(0, thing{suspended: true})},
	} {
		for _, objects := range all {
			got := Objects(v1alpha1.Checks{}, baselineOf(objects), objects, tenMinutes, minute(10))
			if got.Exercised != want {
				t.Errorf("%q is exercised: %t", got.Message, got.Exercised)
			}
		}
	}
}

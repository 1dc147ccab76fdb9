package gate_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// Every time in a random scenario is a multiple of this.
const tick = 30 * time.Minute

func randomScenario(r *rand.Rand) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	some := func(most int, item func(i int) string) string {
		items := make([]string, r.IntN(most+1))
		for i := range items {
			items[i] = item(i)
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	windows := func() string {
		return some(2, func(int) string {
			if r.IntN(12) == 0 {
				return "$BAD"
			}
			return fmt.Sprintf(`{kind: %s, schedule: "0 %d * * *", duration: %dh, manualSync: %s, blocks: %s}`,
				pick("allow", "deny", "deny"), r.IntN(24), 1+r.IntN(20), pick("true", "false"),
				pick("Running", "Running", "Upgrades"))
		})
	}
	annotations := func(odds int, keys ...string) string {
		var set []string
		for _, key := range keys {
			if r.IntN(odds) == 0 || key == "run" && r.IntN(2) == 0 {
				set = append(set,
					fmt.Sprintf(`stagger.dev/%s: x, stagger.dev/%[1]s-until: "$T%d:30:00Z"`, key, 10+r.IntN(14)))
			}
		}
		return "metadata: {annotations: {" + strings.Join(set, ",") + "}}"
	}
	object := func(i int) string {
		return fmt.Sprintf("{metadata: {name: w%d}, spec: {windows: %s%s%s}}", i, windows(),
			pick("", ", appliesTo: {}", ", appliesTo: {}", ", appliesTo: {contexts: [other]}"),
			pick("", "", "", ", $WIDGETS"))
	}
	refs := some(1, func(int) string {
		return "{name: w0, kind: " + pick("ReconcileWindow", "ClusterReconcileWindow") + "}"
	})
	return fmt.Sprintf("$MANAGES, context: {%s, spec: {windows: %s, windowRefs: %s}}, namespace: {%s}, "+
		"class: {%s, spec: {%s}}, windows: %s, cluster: %s",
		annotations(4, "pause", "suspend", "run"), windows(), refs, annotations(10, "pause", "suspend"),
		annotations(10, "pause", "suspend"),
		pick("", "objectWindows: true", "tenantMay: [Pause]", "tenantMay: [Schedule]"),
		some(2, object), some(2, object))
}

func forRandomInputs(t *testing.T, check func(t *testing.T, fresh func() gate.Input)) {
	t.Helper()
	for seed := range uint64(600) {
		scenario := randomScenario(rand.New(rand.NewPCG(seed, 0)))
		check(t, func() gate.Input { return input(t, scenario) })
		if t.Failed() {
			t.Fatalf("seed %d: %s", seed, scenario)
		}
	}
}

func TestNothingChangesBeforeWake(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, fresh func() gate.Input) {
		in := fresh()
		last := gate.Evaluate(in, now)
		for at := now.Add(tick); at.Before(now.Add(30 * time.Hour)); at = at.Add(tick) {
			v := gate.Evaluate(in, at)
			if !v.Wake.IsZero() && !v.Wake.After(at) {
				t.Errorf("at %v it wakes at %v", at, v.Wake)
			}
			// Where a search gave up, the time to look again moves along with the clock.
			same := v
			same.Wake = last.Wake
			if !last.Wake.Equal(at) && !reflect.DeepEqual(same, last) {
				t.Errorf("changed at %v, not at %v:\n%+v\n%+v", at, last.Wake, last, v)
			}
			flipped := (v.Stop == nil) != (last.Stop == nil)
			if flipped && !last.NextTransition.Equal(at) {
				t.Errorf("stopped or started at %v, not at %v", at, last.NextTransition)
			}
			if stops := flipped && v.Stop != nil; stops != (last.WakeStops && last.Wake.Equal(at)) {
				t.Errorf("stops at %v is %v, against the forecast", at, stops)
			}
			others := func(v gate.Verdict) [2]bool {
				return [2]bool{v.Suspend == nil, v.ImposedUpgradesClosed == nil && v.OwnUpgradesClosed == nil}
			}
			if last.NextTransition.Equal(at) && !flipped && others(v) == others(last) {
				t.Errorf("nothing happened at the transition %v", at)
			}
			last = v
		}
	})
}

func TestTenantsCannotGetPastTheAdmin(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, fresh func() gate.Input) {
		in, adminOnly := fresh(), fresh()
		// The one way past is run-until, through windows that the admin marked manualSync.
		adminOnly.Context.Spec, adminOnly.Windows = v1alpha1.ContextSpec{}, nil
		delete(adminOnly.Context.Annotations, v1alpha1.PauseAnnotation)
		delete(adminOnly.Context.Annotations, v1alpha1.SuspendAnnotation)
		got, want := gate.Evaluate(in, now), gate.Evaluate(adminOnly, now)
		for _, pair := range [][2]*conditions.Obstacle{
			{got.Stop, want.Stop},
			{got.Suspend, want.Suspend},
			{got.BrokenWindow, want.BrokenWindow},
			{got.ImposedUpgradesClosed, want.ImposedUpgradesClosed},
		} {
			if pair[1] != nil && !reflect.DeepEqual(pair[0], pair[1]) {
				t.Errorf("the tenant turned %+v into %+v", pair[1], pair[0])
			}
		}
		widget := gate.Object{Group: "example.dev", Kind: "Widget", Name: "w"}
		if gate.Held(want.Objects, widget, now) && !gate.Held(got.Objects, widget, now) {
			t.Error("the tenant freed an object")
		}
	})
}

func TestInputIsUntouchedAndItsOrderIrrelevant(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, fresh func() gate.Input) {
		in := fresh()
		v := gate.Evaluate(in, now)
		if !reflect.DeepEqual(in, fresh()) {
			t.Error("the input was changed")
		}
		slices.Reverse(in.Windows)
		slices.Reverse(in.ClusterWindows)
		if reversed := gate.Evaluate(in, now); !reflect.DeepEqual(v, reversed) {
			t.Errorf("got %+v, then %+v", v, reversed)
		}
	})
}

func TestReachesAgreesWithEvaluate(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, fresh func() gate.Input) {
		in := fresh()
		listed := gate.Evaluate(in, now).Windows
		check := func(w *gate.WindowObject, origin v1alpha1.WindowOrigin, windows int) {
			isListed := slices.ContainsFunc(listed, func(a v1alpha1.AppliedWindow) bool { return a.Origin == origin })
			if windows > 0 && gate.Reaches(w, in) != isListed {
				t.Errorf("%v is listed: %v", origin, isListed)
			}
		}
		for _, w := range in.Windows {
			check(gate.Namespaced(&w), v1alpha1.WindowOrigin{Kind: v1alpha1.KindReconcileWindow, Name: w.Name},
				len(w.Spec.Windows))
		}
		for _, w := range in.ClusterWindows {
			check(gate.ClusterScoped(&w),
				v1alpha1.WindowOrigin{Kind: v1alpha1.KindClusterReconcileWindow, Name: w.Name}, len(w.Spec.Windows))
		}
	})
}

package gate_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

const everyRestriction = `class: {spec: {paused: true},
  metadata: {annotations: {stagger.dev/suspend: "true", stagger.dev/suspend-reason: audit}}},
	namespace: {metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-until: "$T14:00:00.5Z"}}},
	context: {metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-reason: migration}},
	  spec: {paused: true, windows: [$UPGRADES, $EVENING]}},
	cluster: [{metadata: {name: freeze}, spec: {appliesTo: {},
	  windows: [{kind: deny, start: "$T00:00:00Z", description: launch}]}}],
	windows: [{metadata: {name: a}, spec: {appliesTo: {}, windows: [$LUNCH]}},
	  {metadata: {name: b}, spec: {appliesTo: {}, windows: [$LUNCH]}}]`

func TestRestrictionsListEverythingInForce(t *testing.T) {
	var got []string
	for _, r := range gate.Evaluate(input(t, everyRestriction), now).Restrictions {
		until := "never"
		if r.Until != nil {
			until = r.Until.Format(time.TimeOnly)
		}
		got = append(got, fmt.Sprintf("%s %s/%s %q %s admin=%t spec=%t",
			r.Type, r.SetOn.Kind, r.SetOn.Name, r.Reason, until, r.ByAdmin, r.InSpec))
	}
	want := []string{
		`Pause ControllerClass/example "" never admin=true spec=true`,
		`Pause Namespace/team-prod "" 14:00:01 admin=true spec=false`,
		`Pause Context/example "migration" never admin=false spec=false`,
		`Pause Context/example "" never admin=false spec=true`,
		`Suspension ControllerClass/example "audit" never admin=true spec=false`,
		`Window ClusterReconcileWindow/freeze "launch" never admin=true spec=false`,
		`Window ReconcileWindow/a "" 13:00:00 admin=false spec=false`,
		`Window ReconcileWindow/b "" 13:00:00 admin=false spec=false`,
		`UpgradeWindow Context/example "" 20:00:00 admin=false spec=false`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestIgnoredNamesEachSetting(t *testing.T) {
	v := gate.Evaluate(input(t,
		`class: {spec: {tenantMay: []}}, windows: [{metadata: {name: w}, spec: {windows: [$LUNCH], appliesTo: {}}}],
		context: {metadata: {annotations: {stagger.dev/pause: x, stagger.dev/suspend: x,
		  stagger.dev/run-until: "$T14:00:00Z"}}, spec: {paused: true, windows: [$LUNCH],
		  windowRefs: [{name: gone}]}}`), now)
	var got []string
	for _, ignored := range v.Ignored {
		got = append(got, ignored.Setting)
	}
	want := []string{
		"stagger.dev/pause", "spec.paused", "stagger.dev/suspend", "stagger.dev/run-until", "spec.windows",
		"ReconcileWindow", "spec.windowRefs",
	}
	if !slices.Equal(got, want) || len(v.Restrictions) > 0 {
		t.Errorf("got %q, and the restrictions %v", got, v.Restrictions)
	}
}

// A status that differs from its stored form, or from that of a minute ago, would be written again and again.
func TestStatusFieldsAreStableAndBounded(t *testing.T) {
	long := strings.Repeat("é", 5000)
	closed := "{spec: {appliesTo: {}, windows: [" + strings.Repeat(`$LUNCH, $UPGRADES,`, 16) + "]}},"
	for name, scenario := range map[string]string{
		"one of each": everyRestriction,
		"a long reason": `context: ` +
			`{metadata: {annotations: {stagger.dev/pause: x, stagger.dev/pause-reason: ` + long + `}}}`,
		"an end past 9999 in UTC": `context: ` +
			`{metadata: {annotations: {stagger.dev/pause: x, stagger.dev/pause-until: "9999-12-31T23:59:59-10:00"}}}`,
		"many closed windows": "cluster: [" + strings.Repeat(closed, 10) + "], windows: [" +
			strings.Repeat(closed, 64) + "]",
	} {
		in := input(t, scenario)
		first := gate.Evaluate(in, now)
		data, err := json.Marshal(first.Restrictions)
		if err != nil || len(first.Restrictions) == 0 || len(first.Restrictions) > 40 || len(data) > 16<<10 {
			t.Fatalf("%s: %d restrictions in %d bytes: %v", name, len(first.Restrictions), len(data), err)
		}
		var stored []v1alpha1.Restriction
		if err := json.Unmarshal(data, &stored); err != nil || first.NextTransition.Year() > 9999 {
			t.Fatalf("%s: the next transition is %v: %v", name, first.NextTransition, err)
		}
		later := gate.Evaluate(in, now.Add(61*time.Second+time.Millisecond)).Restrictions
		if !equality.Semantic.DeepEqual(later, stored) {
			t.Errorf("%s: stored %v, and later %v", name, stored, later)
		}
	}
}

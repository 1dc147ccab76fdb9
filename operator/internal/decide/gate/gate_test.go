package gate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
)

// now is 12:00 on a Tuesday.
var now = time.Date(2027, time.January, 5, 12, 0, 0, 0, time.UTC)

// Windows and times that scenarios refer to as $NAME.
var shorthand = strings.NewReplacer(
	"$LUNCH", `{kind: deny, schedule: "0 11 * * *", duration: 2h}`,
	"$SOFT", `{kind: deny, schedule: "0 11 * * *", duration: 4h, manualSync: true}`,
	"$EVENING", `{kind: deny, schedule: "0 18 * * *", duration: 1h}`,
	"$NIGHTS", `{kind: allow, schedule: "0 22 * * *", duration: 1h}`,
	"$ALWAYS", `{kind: allow, schedule: "* * * * *", duration: 1h}`,
	"$UPGRADES", `{kind: allow, schedule: "0 20 * * *", duration: 1h, blocks: Upgrades}`,
	"$BAD", `{kind: allow, schedule: "0 25 * * *", duration: 1h}`,
	"$WIDGETS", `objects: [{group: example.dev, kind: Widget}]`,
	"$MANAGES",
	`manages: [{group: "*.dev", kind: "*"}, {group: example.dev, kind: Widget, suspend: {field: spec.suspend}}]`,
	"$T", "2027-01-05T",
)

func input(tb testing.TB, scenario string) gate.Input {
	tb.Helper()
	var s struct {
		Context   v1alpha1.Context
		Namespace corev1.Namespace
		Class     *v1alpha1.ControllerClass
		Windows   []v1alpha1.ReconcileWindow
		Cluster   []v1alpha1.ClusterReconcileWindow
		Manages   []v1alpha1.ManagedKind
	}
	if err := yaml.UnmarshalStrict([]byte("{"+shorthand.Replace(scenario)+"}"), &s); err != nil {
		tb.Fatal(err)
	}
	s.Context.Name, s.Context.Namespace = "example", "team-prod"
	for i := range s.Windows {
		s.Windows[i].Namespace = "team-prod"
	}
	return gate.Input{
		Context:        &s.Context,
		Namespace:      &s.Namespace,
		Class:          s.Class,
		Windows:        s.Windows,
		ClusterWindows: s.Cluster,
		ClusterName:    "eu-1/a",
		Manages:        s.Manages,
	}
}

// summary writes a verdict in one line, with ! for the admin's causes.
func summary(v gate.Verdict) (line, texts string) {
	var parts []string
	texts = strings.Join(v.Notes, "\n")
	for i, c := range []*conditions.Obstacle{
		v.Stop, v.Suspend, v.BrokenWindow, v.ImposedUpgradesClosed, v.OwnUpgradesClosed, v.Problem,
	} {
		if c != nil {
			parts = append(parts, []string{"stop", "suspend", "broken", "upgrades", "upgrades", "problem"}[i]+":"+
				c.Reason+map[bool]string{true: "!"}[c.ByAdmin])
			texts += "\n" + c.Message
		}
	}
	if !v.NextTransition.IsZero() {
		parts = append(parts, "next:"+v.NextTransition.Format("15:04"))
	}
	if v.WakeStops {
		parts = append(parts, "stops")
	}
	if len(v.Notes) > 0 {
		parts = append(parts, fmt.Sprint("notes:", len(v.Notes)))
	}
	if len(v.Ignored) > 0 {
		parts = append(parts, fmt.Sprint("ignored:", len(v.Ignored)))
	}
	for _, ignored := range v.Ignored {
		texts += "\n" + ignored.Message
	}
	return strings.Join(parts, " "), texts
}

func TestEvaluate(t *testing.T) {
	const ending = `deletionTimestamp: "$T00:00:00Z"`
	for _, c := range []struct{ name, scenario, want, says string }{
		{"nothing", ``, "", ""},
		{"spec.paused", `context: {spec: {paused: true}}`, "stop:Paused", "set that to false"},
		{
			"a pause for a while",
			`context: {metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-reason: "db\e[2J", ` +
				`stagger.dev/pause-until: "$T14:00:00Z"}}}`,
			"stop:Paused next:14:00",
			`("db\x1b[2J") until 2027-01-05T14:00:00Z; end it with: kubectl stagger resume example -n team-prod`,
		},
		{
			"a pause that ends inside a deny",
			`context: {metadata: {annotations: {stagger.dev/pause: x, stagger.dev/pause-until: "$T18:30:00Z"}}, ` +
				`spec: {windows: [$EVENING]}}`,
			"stop:Paused next:19:00",
			"",
		},
		{
			"an expired pause",
			`context: {metadata: {annotations: {stagger.dev/pause: x, stagger.dev/pause-until: "$T12:00:00Z"}}}`,
			"notes:1",
			"expired at",
		},
		{
			"an unreadable time",
			`context: {metadata: {annotations: {stagger.dev/pause: x, stagger.dev/pause-until: noon}}}`,
			"stop:Paused notes:1",
			"never expires",
		},
		{
			"the class comes first",
			`class: {spec: {paused: true}}, context: {spec: {paused: true}}`,
			"stop:ClassPaused!",
			"ControllerClass example",
		},
		{
			"the Namespace",
			`namespace: {metadata: {annotations: {stagger.dev/pause: x, stagger.dev/suspend: x}}}`,
			"stop:NamespacePaused! suspend:Suspended!",
			"--whole-namespace",
		},
		{
			"a suspension ends",
			`context: {metadata: {annotations: {stagger.dev/suspend: x, stagger.dev/suspend-until: "$T14:00:00Z"}}}`,
			"suspend:Suspended next:14:00",
			"",
		},
		{
			"a tenant who may nothing",
			`class: {spec: {tenantMay: []}}, windows: [{metadata: {name: w}, spec: {windows: [$LUNCH], appliesTo: {}}}],
			context: {metadata: {annotations: {stagger.dev/pause: x, stagger.dev/suspend: x,
			  stagger.dev/run-until: "$T14:00:00Z"}}, spec: {paused: true, windows: [$BAD],
			  windowRefs: [{name: gone}]}}`,
			"ignored:7",
			"tenantMay does not include Schedule",
		},
		{
			"a deny",
			`context: {spec: {windows: [$LUNCH]}}`,
			"stop:WindowClosed next:13:00",
			`deny window "0 11 * * * for 2h" of the Context until 2027-01-05T13:00:00Z`,
		},
		{"a coming deny", `context: {spec: {windows: [$EVENING]}}`, "next:18:00 stops", ""},
		{
			"a tenant's allow does not join the admin's",
			`context: {spec: {windows: [$ALWAYS]}}, ` +
				`cluster: [{metadata: {name: c}, spec: {windows: [$NIGHTS], appliesTo: {}}}]`,
			"stop:WindowClosed! next:22:00",
			"only an admin",
		},
		{
			"imposed and referred to",
			`context: {spec: {windows: [$ALWAYS], windowRefs: [{kind: ClusterReconcileWindow, name: c}]}}, ` +
				`cluster: [{metadata: {name: c}, spec: {windows: [$NIGHTS], appliesTo: {}}}]`,
			"stop:WindowClosed! next:22:00",
			"",
		},
		{
			"the admin's window before the tenant's pause",
			`context: {spec: {paused: true, windows: [$LUNCH]}}, ` +
				`cluster: [{metadata: {name: c}, spec: {windows: [$LUNCH], appliesTo: {}}}]`,
			"stop:WindowClosed!",
			"of ClusterReconcileWindow c until",
		},
		{
			"all filters match",
			`namespace: {metadata: {labels: {env: prod}}}, ` +
				`cluster: [{spec: {windows: [$LUNCH], appliesTo: {contexts: [ex*], namespaces: ["*-prod"], ` +
				`clusters: [eu-*], namespaceSelector: {matchLabels: {env: prod}}}}}]`,
			"stop:WindowClosed! next:13:00",
			"",
		},
		{
			"one filter does not",
			`cluster: [{spec: {windows: [$LUNCH], appliesTo: {namespaces: ["*-prod"], clusters: [us-*]}}}, ` +
				`{spec: {windows: [$LUNCH]}}]`,
			"",
			"",
		},
		{
			"a reference beats filters",
			`context: {spec: {windowRefs: [{kind: ClusterReconcileWindow, selector: {matchLabels: {a: b}}}]}}, ` +
				`cluster: [{metadata: {labels: {a: b}}, spec: {windows: [$LUNCH], appliesTo: {clusters: [us-*]}}}]`,
			"stop:WindowClosed next:13:00",
			"",
		},
		{
			"a selector that matches nothing",
			`context: {spec: {windowRefs: [{selector: {matchLabels: {a: b}}}]}}`,
			"",
			"",
		},
		{
			"a missing reference stops nothing",
			`context: {spec: {windows: [$NIGHTS], windowRefs: [{name: c}]}}, ` +
				`cluster: [{metadata: {name: c}, spec: {}}]`,
			"broken:WindowNotFound",
			`ReconcileWindow "c" does not exist`,
		},
		{
			"a valid deny beside a mistake",
			`context: {spec: {windows: [$BAD, $LUNCH]}}`,
			"stop:WindowClosed broken:InvalidWindow next:13:00",
			"windows[0]: schedule",
		},
		{
			"a tenant's mistake does not open the admin's",
			`context: {spec: {windows: [$BAD]}}, cluster: [{spec: {windows: [$NIGHTS], appliesTo: {}}}]`,
			"stop:WindowClosed! broken:InvalidWindow next:22:00",
			"",
		},
		{
			"the admin's mistake",
			`cluster: [{spec: {windows: [$NIGHTS, $BAD], appliesTo: {}}}]`,
			"broken:InvalidWindow!",
			"",
		},
		{
			"an unreadable filter",
			`cluster: [{spec: {windows: [$LUNCH], appliesTo: {namespaces: ["[x"]}}}]`,
			"broken:InvalidWindow!",
			"glob",
		},
		{
			"an unreadable filter beside one that excludes",
			`cluster: [{spec: {windows: [$LUNCH], appliesTo: {namespaces: ["[x"], contexts: [other]}}}]`,
			"",
			"",
		},
		{
			"the last valid form",
			`cluster: [{spec: {windows: [$BAD]}, status: {contexts: 1, active: true, lastValid: {windows: [$LUNCH], ` +
				`appliesTo: {}}}}]`,
			"stop:WindowClosed! next:13:00 notes:1",
			"last valid form",
		},
		{
			"a valid spec beats the last valid form",
			`cluster: [{spec: {windows: [$LUNCH]}, status: {lastValid: {windows: [$LUNCH], appliesTo: {}}}}]`,
			"",
			"",
		},
		{
			"manualSync offers a hotfix",
			`context: {spec: {windows: [$SOFT]}}`,
			"stop:WindowClosed next:15:00",
			"--for 1h",
		},
		{
			"run-until opens",
			`context: {metadata: {annotations: {stagger.dev/run-until: "$T12:30:00Z"}}}, ` +
				`cluster: [{spec: {windows: [$SOFT], appliesTo: {}}}]`,
			"next:12:30 stops",
			"",
		},
		{
			"run-until outlasts the window",
			`context: {metadata: {annotations: {stagger.dev/run-until: "$T16:00:00Z"}}, spec: {windows: [$SOFT]}}`,
			"next:11:00",
			"",
		},
		{
			"run-until meets a firm window",
			`context: {metadata: {annotations: {stagger.dev/run-until: "$T14:00:00Z"}}, ` +
				`spec: {windows: [$SOFT, $LUNCH]}}`,
			"stop:WindowClosed next:13:00 notes:1",
			"does not have manualSync",
		},
		{
			"run-until meets a pause",
			`context: {metadata: {annotations: {stagger.dev/run-until: "$T14:00:00Z"}}, spec: {paused: true}}`,
			"stop:Paused notes:1",
			"never beats a pause",
		},
		{
			"upgrade windows",
			`context: {spec: {windows: [$UPGRADES]}}, cluster: [{spec: {windows: [$UPGRADES], appliesTo: {}}}]`,
			"upgrades:UpgradeWindowClosed! upgrades:UpgradeWindowClosed next:20:00",
			"",
		},
		{
			"a deleted namespace frees the tenant's",
			`namespace: {metadata: {` + ending + `}}, context: {metadata: {annotations: {stagger.dev/suspend: x}}, ` +
				`spec: {paused: true, windows: [$LUNCH], windowRefs: [{name: gone}]}}`,
			"ignored:4",
			"being deleted",
		},
		{
			"but not the admin's",
			`namespace: {metadata: {` + ending + `}}, cluster: [{spec: {windows: [$LUNCH], appliesTo: {}}}]`,
			"stop:WindowClosed! next:13:00",
			"",
		},
		{
			"an object window stops nothing",
			`$MANAGES, cluster: [{spec: {windows: [$LUNCH], appliesTo: {}, $WIDGETS}}]`,
			"",
			"",
		},
		{
			"a kind without a marker",
			`$MANAGES, cluster: [{spec: {windows: [$LUNCH], appliesTo: {}, objects: [{group: a.dev, kind: Gadget}]}}]`,
			"problem:ObjectWindowRefused!",
			"no marker",
		},
		{
			"a kind that is not managed",
			`$MANAGES, cluster: [{spec: {windows: [$LUNCH], appliesTo: {}, objects: [{kind: Secret}]}}]`,
			"problem:ObjectWindowRefused!",
			"does not manage",
		},
		{
			"kinds that are not known yet",
			`cluster: [{spec: {windows: [$LUNCH], appliesTo: {}, objects: [{kind: Secret}]}}]`,
			"",
			"",
		},
		{
			"a class without objectWindows",
			`$MANAGES, class: {}, windows: [{spec: {windows: [$LUNCH], appliesTo: {}, $WIDGETS}}]`,
			"problem:ObjectWindowRefused",
			"objectWindows",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, texts := summary(gate.Evaluate(input(t, c.scenario), now))
			if got != c.want || !strings.Contains(texts, c.says) {
				t.Errorf("got %q, want %q with %q in:\n%s", got, c.want, c.says, texts)
			}
		})
	}
}

func TestStatusListsImposedWindowsFirstAndWakesForTheRest(t *testing.T) {
	many := "windows: [" + strings.Repeat("$ALWAYS,", 32) + "], appliesTo: {}"
	v := gate.Evaluate(input(t, `context: {spec: {windows: [$EVENING]}}, cluster: [{metadata: {name: b}, spec: {`+
		many+`}}, {metadata: {name: a}, spec: {`+many+`}}]`), now)
	if len(v.Windows) != 64 || v.Windows[0].Origin.Name != "a" || !v.Windows[63].Imposed ||
		!v.Windows[0].Active || len(v.Notes) != 1 {
		t.Errorf("got %d windows, the first %+v, and the notes %q", len(v.Windows), v.Windows[0], v.Notes)
	}
	if !v.Wake.Equal(now.Add(6*time.Hour)) || !v.WakeStops {
		t.Errorf("wakes at %v, stops: %v", v.Wake, v.WakeStops)
	}
}

func TestHeld(t *testing.T) {
	const windows = `$MANAGES, class: {spec: {objectWindows: true}},
		cluster: [{spec: {windows: [$NIGHTS], appliesTo: {},
		  objects: [{group: example.dev, kind: Widget, names: [db-*]}]}}],
		windows: [
			{metadata: {name: a}, spec: {windows: [$ALWAYS], appliesTo: {},
			  objects: [{group: example.dev, kind: Widget, names: [db-1, free]}]}},
			{metadata: {name: b}, spec: {windows: [$NIGHTS], appliesTo: {},
			  objects: [{group: example.dev, kind: Widget, names: [free, nightly]}]}},
			{metadata: {name: c}, spec: {windows: [$SOFT], appliesTo: {},
			  objects: [{group: example.dev, kind: Widget, selector: {matchLabels: {soft: "1"}}}]}}]`
	objects := gate.Evaluate(input(t, windows), now).Objects
	widget := func(name string) gate.Object { return gate.Object{Group: "example.dev", Kind: "Widget", Name: name} }
	for name, want := range map[string]bool{"db-1": true, "free": false, "nightly": true, "other": false} {
		if got := gate.Held(objects, widget(name), now); got != want {
			t.Errorf("%s: held is %v", name, got)
		}
	}
	if gate.Held(objects, gate.Object{Kind: "Widget", Name: "db-1"}, now) {
		t.Error("another group's kind is held")
	}
	if selectors, next := gate.Holding(objects, now); len(selectors) != 3 || !next.Equal(now.Add(3*time.Hour)) {
		t.Errorf("got %d selectors until %v", len(selectors), next)
	}

	soft := widget("x")
	soft.Labels = map[string]string{"soft": "1"}
	hotfix := gate.Evaluate(input(t,
		windows+`, context: {metadata: {annotations: {stagger.dev/run-until: "$T13:00:00Z"}}}`), now).Objects
	if !gate.Held(objects, soft, now) || gate.Held(hotfix, soft, now) || !gate.Held(hotfix, soft, now.Add(time.Hour)) {
		t.Error("run-until should free the object until then")
	}
	if selectors, next := gate.Holding(hotfix, now); len(selectors) != 2 || !next.Equal(now.Add(time.Hour)) {
		t.Errorf("with run-until: got %d selectors until %v", len(selectors), next)
	}
}

func TestDescribe(t *testing.T) {
	describe := func(object string) gate.Description {
		return gate.Describe(gate.ClusterScoped(&input(t, "cluster: ["+object+"]").ClusterWindows[0]), now)
	}
	d := describe(`{spec: {windows: [$LUNCH, $SOFT, $NIGHTS]}}`)
	if d.Err != nil || !d.Active || !d.NextChange.Equal(now.Add(3*time.Hour)) || !d.Wake.Equal(d.NextChange) {
		t.Errorf("overlapping windows: got %+v", d)
	}
	if d := describe(`{spec: {windows: [$BAD]}, status: {lastValid: {windows: [$LUNCH]}}}`); d.Err == nil || !d.Active {
		t.Errorf("the last valid form: got %+v", d)
	}
	if d := describe(`{spec: {}}`); d.Active || len(d.Warnings) != 1 || !d.Wake.IsZero() {
		t.Errorf("no windows: got %+v", d)
	}
	if d := describe(
		`{spec: {objects: [{kind: A, selector: {matchExpressions: [{key: a, operator: Is}]}}]}}`); d.Err == nil {
		t.Error("a bad selector passes")
	}
}

func TestMatchesNamespaceReportsABadGlobAfterAMatch(t *testing.T) {
	if ok, err := match.Namespace([]string{"a*", "[x"}, nil, "ab", nil); ok || err == nil {
		t.Errorf("got %v, %v", ok, err)
	}
	if ok, err := match.Namespace(nil, nil, "ab", nil); !ok || err != nil {
		t.Errorf("without filters: got %v, %v", ok, err)
	}
}

func BenchmarkEvaluate(b *testing.B) {
	cancelling := "windows: [" + strings.Repeat(`{kind: allow, schedule: "*/2 * * * *", duration: 1m, `+
		`timeZone: Pacific/Chatham}, {kind: deny, schedule: "*/2 * * * *", duration: 1m, timeZone: Pacific/Chatham},`,
		16) + "]"
	for _, c := range [][2]string{
		{"no windows", ``},
		{
			"usual",
			`context: {spec: {windows: [{kind: deny, schedule: "0 18 * * FRI", duration: 62h, timeZone: ` +
				`Europe/Berlin}]}}, cluster: [{spec: {windows: [$UPGRADES], appliesTo: {namespaces: ["*-prod"]}}}]`,
		},
		{
			"the most that never open",
			"windows: [" + strings.Repeat("{spec: {appliesTo: {}, "+cancelling+"}},", gate.MaxWindowObjects) + "]",
		},
	} {
		b.Run(c[0], func(b *testing.B) {
			in := input(b, c[1])
			for b.Loop() {
				gate.Evaluate(in, now)
			}
		})
	}
}

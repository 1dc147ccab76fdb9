package gate_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

func TestWithoutAClusterName(t *testing.T) {
	const eu, us, all = `appliesTo: {clusters: [eu-*]}`, `appliesTo: {clusters: [us-*]}`, `appliesTo: {}`
	const hotfix = `context: {metadata: {annotations: {stagger.dev/run-until: "$T13:00:00Z"}}}, `
	cluster := func(specs ...string) string {
		for i, spec := range specs {
			specs[i] = fmt.Sprintf("{metadata: {name: w%d}, spec: {%s}}", i, spec)
		}
		return "cluster: [" + strings.Join(specs, ", ") + "]"
	}
	for _, c := range []struct{ name, scenario, want string }{
		{"a deny applies", cluster("windows: [$LUNCH], " + eu), "stop:WindowClosed! next:13:00 notes:1"},
		{"an allow applies", cluster("windows: [$NIGHTS], " + eu), "stop:WindowClosed! next:22:00 notes:1"},
		{
			"a window on upgrades applies",
			cluster("windows: [$UPGRADES], " + eu),
			"upgrades:UpgradeWindowClosed! next:20:00 notes:1",
		},
		{
			"an allow does not widen a certain one",
			cluster("windows: [$ALWAYS], "+eu, "windows: [$NIGHTS], "+all),
			"stop:WindowClosed! next:22:00 notes:1",
		},
		{"nor does it narrow a certain one", cluster("windows: [$NIGHTS], "+eu, "windows: [$ALWAYS], "+all), "notes:1"},
		{
			"nor does it widen another cluster's",
			cluster("windows: [$ALWAYS], "+eu, "windows: [$NIGHTS], "+us),
			"stop:WindowClosed! next:22:00 notes:1",
		},
		{
			"an unreadable allow opens nothing",
			cluster("windows: [$BAD], "+eu, "windows: [$NIGHTS], "+all),
			"stop:WindowClosed! broken:InvalidWindow! next:22:00 notes:1",
		},
		{"a hotfix gets past manualSync", hotfix + cluster("windows: [$SOFT], "+eu), "next:13:00 stops notes:1"},
		{
			"other filters still count",
			cluster("windows: [$LUNCH], appliesTo: {clusters: [eu-*], contexts: [other]}"),
			"",
		},
		{
			"a star needs no name",
			cluster(`windows: [$LUNCH], appliesTo: {clusters: ["*"]}`),
			"stop:WindowClosed! next:13:00",
		},
	} {
		in := input(t, c.scenario)
		in.ClusterName = ""
		got, texts := summary(gate.Evaluate(in, now))
		if got != c.want || strings.Contains(texts, "no --cluster-name") != strings.Contains(c.want, "notes") {
			t.Errorf("%s: got %q, want %q\n%s", c.name, got, c.want, texts)
		}
	}
}

// Each object names a letter of its own, so the names below stand for every way in which they can match.
func TestWithoutAClusterNameExactlyWhatAnyNameClosesIsClosed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	windows := func() string {
		var list []string
		for range 1 + random.IntN(2) {
			list = append(list, fmt.Sprintf(`{kind: %s, schedule: "0 %d * * *", duration: %dh, manualSync: %s}`,
				pick("allow", "allow", "deny"), random.IntN(24), 1+random.IntN(20), pick("true", "false")))
		}
		return "windows: [" + strings.Join(list, ", ") + "]"
	}
	for range 1000 {
		objects := pick("", "$WIDGETS, ")
		var cluster, refs []string
		for _, name := range []string{"a", "b", "c"} {
			named := `appliesTo: {clusters: ["*` + name + `*"]}`
			cluster = append(cluster, fmt.Sprintf("{metadata: {name: %s}, spec: {%s%s, %s}}",
				name, objects, windows(), pick("appliesTo: {}", named, named)))
			if random.IntN(4) == 0 {
				refs = append(refs, "{kind: ClusterReconcileWindow, name: "+name+"}")
			}
		}
		scenario := fmt.Sprintf(`cluster: [%s], context: {metadata: {annotations: {%s}}, spec: {windowRefs: [%s], %s}}`,
			strings.Join(cluster, ", "), pick("", `stagger.dev/run-until: "2028-01-01T00:00:00Z"`),
			strings.Join(refs, ", "), pick("windows: []", windows()))
		in, at := input(t, scenario), now.Add(time.Duration(random.IntN(24))*time.Hour)
		closed := func(name string) (stopped, held bool) {
			in.ClusterName = name
			v := gate.Evaluate(in, at)
			return v.Stop != nil, gate.Held(v.Objects, gate.Object{Group: "example.dev", Kind: "Widget", Name: "db"},
				at)
		}
		var wantStopped, wantHeld bool
		for _, name := range []string{"x", "a", "b", "c", "ab", "ac", "bc", "abc"} {
			stopped, held := closed(name)
			wantStopped, wantHeld = wantStopped || stopped, wantHeld || held
		}
		if stopped, held := closed(""); stopped != wantStopped || held != wantHeld {
			t.Fatalf("at %s, stopped is %t and held is %t, want %t and %t: %s",
				at, stopped, held, wantStopped, wantHeld, scenario)
		}
	}
}

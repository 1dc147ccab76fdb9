package gate_test

import (
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

func TestAMessageSaysWhatIsSetWhereAndHowItEnds(t *testing.T) {
	const (
		pause = `{metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-reason: "db (by kim)",
			stagger.dev/pause-until: "$T14:00:00Z"}}}`
		suspend  = `{metadata: {annotations: {stagger.dev/suspend: "true"}}}`
		runUntil = `{metadata: {annotations: {stagger.dev/run-until: "$T14:00:00Z"}}}`
		denied   = `class: {spec: {tenantMay: []}}, context: `

		paused           = "paused by the annotation stagger.dev/pause"
		suspended        = "suspended by the annotation stagger.dev/suspend"
		reason, until    = `"db (by kim)"`, "until 2027-01-05T14:00:00Z"
		onContext        = "on the Context"
		onClass, byAdmin = "on ControllerClass example", "an admin ends it"
		resumeContext    = "kubectl stagger resume example -n team-prod"
		resumeNamespace  = "kubectl stagger resume --whole-namespace -n team-prod"
		resumeClass      = "kubectl stagger resume --class example"
		lacksPause       = "is ignored: the class's tenantMay does not include Pause"
	)
	for scenario, want := range map[string][]string{
		`context: {spec: {paused: true}}`: {"paused by spec.paused", onContext, "set that to false"},
		`class: {spec: {paused: true}}`:   {"paused by spec.paused", onClass, byAdmin, "to false"},

		`context: ` + pause:   {paused, onContext, reason, until, resumeContext},
		`namespace: ` + pause: {paused, "on Namespace team-prod", reason, until, byAdmin, resumeNamespace},
		`class: ` + pause:     {paused, onClass, reason, until, byAdmin, resumeClass},

		`context: ` + suspend: {suspended, onContext, resumeContext},
		`class: ` + suspend:   {suspended, onClass, byAdmin, resumeClass},

		denied + `{spec: {paused: true}}`: {"spec.paused", lacksPause},
		denied + pause:                    {"stagger.dev/pause", onContext, lacksPause},
		denied + suspend:                  {"stagger.dev/suspend", onContext, lacksPause},
		denied + runUntil:                 {"stagger.dev/run-until is ignored", "tenantMay does not include Schedule"},
	} {
		v := gate.Evaluate(input(t, scenario), now)
		got := v.Notes
		for _, ignored := range v.Ignored {
			got = append(got, ignored.Message)
		}
		for _, cause := range []*conditions.Obstacle{v.Stop, v.Suspend} {
			if cause != nil {
				got = append(got, cause.Message)
			}
		}
		if len(got) != 1 {
			t.Errorf("%s: got %q, want one message", scenario, got)
			continue
		}
		for _, words := range want {
			if !strings.Contains(got[0], words) {
				t.Errorf("%s: %q lacks %q", scenario, got[0], words)
			}
		}
	}
}

func TestASingleWindowIsDescribedWithoutItsPosition(t *testing.T) {
	describe := func(window string) gate.Description {
		return gate.DescribeSingle(input(t, "windows: [{spec: {windows: ["+window+"]}}]").Windows[0].Spec, now)
	}
	if err := describe("$BAD").Err; err == nil || strings.Contains(err.Error(), "windows[") {
		t.Errorf("got %v", err)
	}
	warnings := describe(`{kind: deny, end: "2020-01-01T00:00:00Z"}`).Warnings
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "this deny has ended") {
		t.Errorf("got %q", warnings)
	}
}

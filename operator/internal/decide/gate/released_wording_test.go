package gate_test

import (
	"slices"
	"testing"

	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// Plugins that were released before status.restrictions and status.ignored existed parse these
// messages to learn who paused a Context, why and until when, and which settings are ignored. They
// must keep working against this operator, so do not reword the messages to make this test pass.
func TestMessagesThatReleasedPluginsParseKeepTheirWording(t *testing.T) {
	const (
		pause   = `{metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-reason: "db (by kim)", stagger.dev/pause-until: "$T14:00:00Z"}}}`
		suspend = `{metadata: {annotations: {stagger.dev/suspend: "true"}}}`
		denied  = `class: {spec: {tenantMay: []}}, context: `
	)
	for scenario, want := range map[string]string{
		`context: {spec: {paused: true}}`: `paused by spec.paused on the Context; to end it, set that to false`,
		`class: {spec: {paused: true}}`:   `paused by spec.paused on ControllerClass example; an admin ends it by setting that to false`,

		`context: ` + pause:   `paused by the annotation stagger.dev/pause on the Context ("db (by kim)") until 2027-01-05T14:00:00Z; end it with: kubectl stagger resume example -n team-prod`,
		`namespace: ` + pause: `paused by the annotation stagger.dev/pause on Namespace team-prod ("db (by kim)") until 2027-01-05T14:00:00Z; an admin ends it with: kubectl stagger resume --whole-namespace -n team-prod`,
		`class: ` + pause:     `paused by the annotation stagger.dev/pause on ControllerClass example ("db (by kim)") until 2027-01-05T14:00:00Z; an admin ends it with: kubectl stagger resume --class example`,

		`context: ` + suspend: `suspended by the annotation stagger.dev/suspend on the Context; end it with: kubectl stagger resume example -n team-prod`,
		`class: ` + suspend:   `suspended by the annotation stagger.dev/suspend on ControllerClass example; an admin ends it with: kubectl stagger resume --class example`,

		denied + `{spec: {paused: true}}`: `spec.paused is ignored: the class's tenantMay does not include Pause`,
		denied + pause:                    `the annotation stagger.dev/pause on the Context is ignored: the class's tenantMay does not include Pause`,
		denied + suspend:                  `the annotation stagger.dev/suspend on the Context is ignored: the class's tenantMay does not include Pause`,
		denied + `{metadata: {annotations: {stagger.dev/run-until: "$T14:00:00Z"}}}`: `the annotation stagger.dev/run-until is ignored: the class's tenantMay does not include Schedule`,
	} {
		v := gate.Evaluate(input(t, scenario), now)
		got := v.Notes
		for _, cause := range []*conditions.Obstacle{v.Stop, v.Suspend} {
			if cause != nil {
				got = append(got, cause.Message)
			}
		}
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%s:\n got %q\nwant %q", scenario, got, want)
		}
	}
}

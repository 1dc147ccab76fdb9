package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestStatusHasFieldsForIgnoredSettingsAndUnlistedWindows(t *testing.T) {
	c := parallel(t, "status-fields")
	a := running(c, "tenantMay: [Schedule, Pin]")
	windows := strings.Repeat(`{kind: deny, start: "2127-01-01T00:00:00Z"},`, 30)
	for i := range 3 {
		c.Apply(fmt.Sprintf(`{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow,
  metadata: {namespace: %s, name: w%d}, spec: {appliesTo: {}, windows: [%s]}}`, a, i, windows))
	}
	c.SetContext(a, "{paused: true, version: 1.0.0}")
	status := c.Await(a, Noted("90 windows apply")).Status
	if len(status.Windows) != 64 || status.UnlistedWindows != 26 || len(status.Ignored) != 1 || len(status.Notes) != 1 {
		t.Errorf("%d windows are listed and %d are not; ignored are %v, and the notes are %q",
			len(status.Windows), status.UnlistedWindows, status.Ignored, status.Notes)
	}
}

func TestAWaveSaysThatItLacksProof(t *testing.T) {
	c := parallel(t, "unproved-field")
	c.Release("1.0.0")
	c.SetClass("rollout: {waves: [{name: canary, namespaces: [CLASS-a]}, {name: prod, approval: Manual}]}")
	canary := c.Tenant("a", "")
	c.Tenant("b", "")
	c.Await(canary, Runs("1.0.0"))
	c.SetContext(canary, "paused: true")
	c.Await(canary, InPhase(api.PhasePaused))
	c.Release("1.0.0", "1.1.0")
	c.Eventually(func() error {
		rollouts := c.AwaitClass().Status.Rollouts
		if !slices.ContainsFunc(rollouts, func(r api.RolloutStatus) bool {
			return r.Version == "1.1.0" && r.Waves[1].NeedsApproval && r.Waves[1].Unproved
		}) {
			return fmt.Errorf("the rollouts are %+v", rollouts)
		}
		return nil
	})
}

package integration_test

import (
	"fmt"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestARotatedSecretIsReadWithoutARestart(t *testing.T) {
	c := parallel(t, "rotated")
	_, a := serveSource(c)
	secret := c.Named("v1", "Secret", "stagger-system", "CLASS")
	c.Patch(secret, "stringData: {token: expired}")
	c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonSourceUnavailable, "401"))
	c.Release("1.0.0", "1.1.0")
	c.Patch(secret, fmt.Sprintf("stringData: {token: %s}", sourceToken))
	c.Await(a, Runs("1.1.0"))
}

func TestAChangeOfPackageSaysHowToFinishIt(t *testing.T) {
	c := parallel(t, "repackaged")
	c.Release("1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod, fork := c.Pod(a), Workload{Annotations: "from: fork"}.String()
	c.WriteSource("packages/fork/1.0.0/manifest.yaml", fork)
	changed := Is(api.ConditionSourceReady, false, api.ReasonPackageChanged,
		"release a version of fork above 1.0.0, or set spec.package back to repackaged")
	fine := Is(api.ConditionSourceReady, true, "")

	c.SetClass("package: fork")
	c.AwaitClass(changed)
	c.SetClass("")
	c.AwaitClass(fine)
	c.SetClass("package: fork")
	c.AwaitClass(changed)
	c.StillRuns(a, pod)

	c.WriteSource("packages/fork/1.1.0/manifest.yaml", fork)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(a, Runs("1.1.0"))
	c.AwaitClass(fine)
	if c.Pod(a).Annotations["from"] != "fork" {
		t.Error("the old package still runs")
	}
}

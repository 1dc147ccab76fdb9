package integration_test

import (
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// An earlier release stored a chart's files decoded. The first form of this chart gives just such a package.
func TestAChartThatWasStoredDecodedHasNotChanged(t *testing.T) {
	c := parallel(t, "stored-decoded")
	files := c.PlayedChart("1.0.0")
	files["logo.bin"] = "\xff\xfe\x00\xd8\x01"
	c.PublishFiles("1.0.0", files)
	c.Channel("stable", "1.0.0")
	c.SetClass(watchesTenant)
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod, chart := c.Pod(a), files["Chart.yaml"]

	files["Chart.yaml"] = "\ufeff# edited\n" + chart
	c.PublishFiles("1.0.0", files)
	c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonContentChanged, "1.0.0"))

	files["Chart.yaml"] = "\ufeff" + chart
	c.PublishFiles("1.0.0", files)
	c.AwaitClass(Is(api.ConditionSourceReady, true, ""))
	c.StillRuns(a, pod)
}

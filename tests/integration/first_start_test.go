package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// startSlowly gives a namespace whose first pod runs, and does not become ready until the test lets it.
func startSlowly(c *Case) string {
	c.T.Helper()
	c.Publish("1.0.0", ThingCRD(""), Workload{Annotations: standin.NeverReady + `: "true"`}.String())
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	namespace := c.Tenant("a", "")
	c.Eventually(func() error {
		if len(c.Pods(namespace)) == 0 {
			return errors.New("there is no pod yet")
		}
		return nil
	})
	return namespace
}

func TestOneWriteOfTheRecordComesBeforeTheWorkloadAndAnotherEvenIfItIsNeverReady(t *testing.T) {
	c := parallel(t, "first-writes")
	requests := recordRequests(c)
	namespace := startSlowly(c)
	home := c.Pod(namespace).Namespace
	c.Eventually(func() error {
		var writes []string
		for _, r := range requests() {
			own := r.Namespace == home || strings.HasSuffix(r.Name, "."+namespace)
			if own && r.IsWrite() && (r.Group == "apps" || r.Namespace == testcluster.OperatorNamespace) {
				writes = append(writes, r.Resource)
			}
		}
		if !slices.Equal(writes, []string{"configmaps", "deployments", "configmaps"}) {
			return fmt.Errorf("the record and the workload were written in the order %v", writes)
		}
		return nil
	})
}

func TestAFirstStartThatWasNotRecordedYetGoesOnAfterARestart(t *testing.T) {
	c := world.Case(t, "first-restart")
	namespace := startSlowly(c)
	pod := c.Pod(namespace)
	whileDown(c, func() { c.Patch(pod, "metadata: {annotations: {"+standin.NeverReady+": null}}") })
	c.Await(namespace, Runs("1.0.0"))
	c.StillRuns(namespace, pod)
}

func TestAFirstStartThatWasNotRecordedYetIsDrained(t *testing.T) {
	c := world.Case(t, "first-drain")
	namespace := startSlowly(c)
	pod, thing := c.Pod(namespace), thingIn(c, namespace)
	whileDown(c, func() {
		thing.SetFinalizers([]string{"example.com/hold"})
		create(c, thing)
		c.Delete(c.ContextIn(namespace))
	})
	c.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing one"))
	c.StillRuns(namespace, pod)
	c.Patch(thing, "metadata: {finalizers: null}")
	c.AwaitGone(c.ContextIn(namespace))
}

package integration_test

import (
	"errors"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestAContextDeletedWithoutItsRecordLeavesNothing(t *testing.T) {
	c := world.Case(t, "unrecorded")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, ThingCRD(""),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "config-${INSTANCE}"}, data: {LEVEL: "${LEVEL}"}}`,
		`{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: own, namespace: "${NAMESPACE}"}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("{values: {LEVEL: info}, tenantValues: [LEVEL]}")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod, thing := c.Pod(a), c.Named("CLASS.example.com/v1", "Thing", a, "own")
	c.Eventually(func() error { return c.Get(thing) })
	c.Patch(thing, "metadata: {finalizers: [example.com/clean-up]}")
	tenants := c.Apply("{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: db, namespace: " + a + ", " +
		"finalizers: [example.com/clean-up]}}")

	whileDown(c, func() {
		c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+a))
		// With another value, no revision matches the objects any longer.
		c.SetContext(a, "values: {LEVEL: debug}")
		c.Delete(c.ContextIn(a))
	})
	c.Await(a, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing db"))
	c.Patch(tenants, "metadata: {finalizers: null}")
	c.Eventually(func() error {
		if err := c.Get(thing); err != nil || thing.GetDeletionTimestamp() == nil {
			return errors.Join(errors.New("the package's own Thing has not been deleted"), err)
		}
		return nil
	})
	c.Sync(a)
	c.StillRuns(a, pod)
	c.Patch(thing, "metadata: {finalizers: null}")
	awaitNothingLeft(c, a)
}

package integration_test

import (
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestSharedObjectsStayWithAWithdrawnVersionThatContextsRun(t *testing.T) {
	c := parallel(t, "stays")
	c.Publish("1.0.0", Workload{}.String(), sharedWorkload("one"))
	c.Publish("2.0.0", Workload{}.String(), sharedWorkload("two"))
	c.Channel("stable", "1.0.0", "2.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("2.0.0"))

	c.Channel("stable", "1.0.0")
	c.AwaitClass(Ready, On("1.0.0"))
	c.Await(c.Tenant("new", ""), Runs("1.0.0"))
	awaitField(c, sharedDeployment(c), "1", "metadata", "generation")

	c.SetContext(a, "version: 1.0.0")
	awaitVersionLabel(c, sharedDeployment(c), "1.0.0")
}

func TestHoldKeepsSharedWorkloadsFromRestarting(t *testing.T) {
	c := parallel(t, "sharedhold")
	c.Publish("1.0.0", Workload{}.String(), sharedWorkload(`"one:${TAG}"`))
	c.Publish("2.0.0", Workload{}.String(), sharedWorkload(`"two:${TAG}"`))
	c.Channel("stable", "1.0.0")
	c.SetClass("{values: {TAG: a}, rollout: {hold: true}}")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))

	c.Channel("stable", "1.0.0", "2.0.0")
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonRolloutHeld))
	c.SetClass("{values: {TAG: b}, rollout: {hold: true}}")
	c.AwaitClass(Ready, Waits(""))
	c.Await(c.Tenant("new", ""), Runs("1.0.0"))
	awaitField(c, sharedDeployment(c), "1", "metadata", "generation")

	c.SetClass("{values: {TAG: b}, rollout: {hold: false}}")
	c.Await(a, Runs("2.0.0"))
	awaitVersionLabel(c, sharedDeployment(c), "2.0.0")
}

func TestClassesOfOnePackageShareARoleWhateverTheirTenantsPin(t *testing.T) {
	c := parallel(t, "tworoles")
	for version, verb := range map[string]string{"0.9.0": "watch", "1.0.0": "get", "1.1.0": "list"} {
		c.Publish(version, Workload{}.String(), sharedRole(verb))
	}
	c.Channel("stable", "1.1.0")
	c.SetClass("")
	other := world.Case(t, "tworoles-second")
	other.SetClass("{package: tworoles, source: {path: tworoles}}")
	a, b := c.Tenant("a", "version: 1.0.0"), other.Tenant("b", "")
	c.Await(a, Runs("1.0.0"))
	other.Await(b, Runs("1.1.0"))
	awaitVerbs(c, "get", "list")

	other.SetContext(b, "version: 0.9.0")
	other.Await(b, Runs("0.9.0"))
	awaitVerbs(c, "get", "list", "watch")
	c.AwaitClass(Ready)
	other.AwaitClass(Ready)

	c.SetContext(a, "")
	awaitVerbs(c, "list", "watch")
	other.SetContext(b, "")
	awaitVerbs(c, "list")
	if repairs := append(repairsAbout(c), repairsAbout(other)...); len(repairs) > 0 {
		t.Errorf("the classes have undone each other's writes: %v", repairs)
	}
}

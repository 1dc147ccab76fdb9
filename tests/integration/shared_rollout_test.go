package integration_test

import (
	"testing"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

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
		t.Errorf("the classes have fought: %v", repairs)
	}
}

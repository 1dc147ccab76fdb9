package integration_test

import (
	"testing"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestALostOrDamagedClassRecordHarmsNoSharedObject(t *testing.T) {
	for _, fault := range []string{"lost", "damaged"} {
		t.Run(fault, func(t *testing.T) {
			c := parallel(t, "classrecord-"+fault)
			c.Publish("1.0.0", Workload{}.String(), sharedWorkload("one"), sharedRole("get"),
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}")
			c.Publish("2.0.0", Workload{}.String(), sharedWorkload("two"), sharedRole("list"), sharedJob("first"))
			c.Publish("3.0.0", Workload{}.String(), sharedWorkload("two"), sharedRole("list"), sharedJob("second"))
			nextJob := watchJobs(c)
			c.Channel("stable", "1.0.0")
			c.SetClass("")
			a, behind := c.Tenant("a", ""), c.Tenant("behind", "version: 1.0.0")
			c.Await(behind, Runs("1.0.0"))
			c.Channel("stable", "1.0.0", "2.0.0")
			nextJob()
			endJob(c)
			c.Await(a, Runs("2.0.0"))
			c.Channel("stable", "1.0.0")
			c.AwaitClass(On("1.0.0"))

			record := c.Named("v1", "ConfigMap", "stagger-system", "class.CLASS")
			if fault == "lost" {
				c.Delete(record)
			} else {
				c.Patch(record, `data: {v2.json: "{}"}`)
			}
			c.Await(c.Tenant("new", "version: 1.0.0"), Runs("1.0.0"))
			awaitField(c, sharedDeployment(c), "2", "metadata", "generation")
			awaitVerbs(c, "get", "list")
			old := c.Named("v1", "ConfigMap", "stagger-CLASS", "old")
			c.Must(c.Get(old))

			c.Channel("stable", "3.0.0")
			if image := nextJob(); image != "second" {
				t.Errorf("the Job %s has run again", image)
			}
			endJob(c)
			c.Delete(c.ContextIn(behind))
			c.Delete(c.ContextIn(c.Name + "-new"))
			c.AwaitGone(old)
		})
	}
}

func TestAClassThatIsDeletedWithoutItsRecordLeavesNothing(t *testing.T) {
	c := world.Case(t, "classgone")
	c.Publish("1.0.0", Workload{}.String(), sharedRole("get"), webhooksOn("leases", "check"))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	c.AwaitClass(Ready)
	whileDown(c, func() {
		c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "class.CLASS"))
		c.Delete(c.Class())
	})
	c.AwaitGone(c.Class())
	c.AwaitGone(c.Named(rbac, "ClusterRole", "", c.Name))
	c.AwaitGone(c.Object(webhooksOn("leases")))
}

package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// The pods are only played, so each test writes the status of a probe's objects as their controller would.

const probeThing = `{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: "${PROBE}"}, spec: {size: 1}}`

func withProbe(timeout string) string {
	return "rollout: {firstSoak: 1s, checks: {probe: {timeout: " + timeout + ", objects: [" + probeThing + "]}}}"
}

// awaitProbe gives the Thing of a namespace's next run.
func awaitProbe(c *Case, namespace string, earlier ...string) (thing *unstructured.Unstructured) {
	c.T.Helper()
	c.Eventually(func() error {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(c.Name + ".example.com/v1")
		list.SetKind("ThingList")
		c.Must(c.Client.List(c.T.Context(), list, client.InNamespace(namespace), client.HasLabels{api.ProbeLabel}))
		if len(list.Items) != 1 || slices.Contains(earlier, list.Items[0].GetName()) {
			return fmt.Errorf("%s has %d objects of a probe, and no new one", namespace, len(list.Items))
		}
		thing = &list.Items[0]
		return nil
	})
	return thing
}

func secretIn(c *Case, namespace, name string) *unstructured.Unstructured {
	return c.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: " + namespace + ", name: " + name + "}}")
}

func TestAProbeThatPassesLeavesNothingBehindEvenAcrossACrash(t *testing.T) {
	c := world.Case(t, "probe-good")
	all := thingFleet(c, withProbe("1h"), "a", "b")
	c.Channel("stable", "1.0.0", "1.1.0")
	thing := awaitProbe(c, all[0])
	awaitCheck(c, all[0], "probe", api.CheckWaiting, "it has no condition")
	awaitCheck(c, all[0], "objects", api.CheckPassing, "0 managed objects")
	c.Patch(thing, "metadata: {finalizers: [example.com/hold]}")
	made, tenants := secretIn(c, all[0], thing.GetName()+"-tls"), secretIn(c, all[0], "stagger-probe-of-mine")

	world.KillOperator()
	setThing(c, all[0], thing.GetName(), thingReady)
	c.Must(world.StartOperator(t.Context()))
	awaitCheck(c, all[0], "probe", api.CheckWaiting, "being deleted")
	c.Must(c.Get(made))
	ranVersions(c, all[1], "1.0.0")

	c.Patch(thing, "metadata: {finalizers: null}")
	c.Await(all[1], Runs("1.1.0"))
	c.AwaitGone(thing)
	c.AwaitGone(made)
	c.Must(c.Get(tenants))
}

func TestAProbeThatFailsIsRunAgainToSettleTheBlame(t *testing.T) {
	c := parallel(t, "probe-bad")
	all := thingFleet(c, withProbe("1h"), "a", "b")
	c.Channel("stable", "1.0.0", "1.1.0")
	first := awaitProbe(c, all[0])
	setThing(c, all[0], first.GetName(),
		`{"conditions": [{"type": "Ready", "status": "False", "message": "forbidden"}]}`)
	awaitCheck(c, all[0], "probe", api.CheckWaiting, "Ready=False: forbidden")

	// A finalizer keeps the second run from beginning while the timeout is short.
	c.Patch(first, "metadata: {finalizers: [example.com/hold]}")
	c.SetClass(withProbe("1s"))
	c.Await(all[0], On("1.0.0"), Stalled(api.ReasonRolledBack, "were not ready within 1s", "forbidden"))
	c.SetClass(withProbe("1h"))
	c.AwaitClass()
	c.Patch(first, "metadata: {finalizers: null}")

	second := awaitProbe(c, all[0], first.GetName())
	setThing(c, all[0], second.GetName(), thingReady)
	c.AwaitClass(Stalled(api.ReasonHalted, "check probe", "the rollback cured that"))
	c.AwaitGone(second)
	ranVersions(c, all[1], "1.0.0")
}

func TestAProbeReplacesNoObjectOfTheTenants(t *testing.T) {
	c := parallel(t, "probe-name")
	all := thingFleet(c, strings.Replace(withProbe("1h"), "${PROBE}", "one", 1), "a", "b")
	addThing(c, all[0], "one", thingReady)
	own := c.Named("CLASS.example.com/v1", "Thing", all[0], "one")
	c.Must(c.Get(own))
	version := own.GetResourceVersion()

	c.Channel("stable", "1.0.0", "1.1.0")
	awaitCheck(c, all[0], "probe", api.CheckInconclusive, "has one called one already")
	c.SetContext(all[0], "paused: true")
	setThing(c, all[1], awaitProbe(c, all[1]).GetName(), thingReady)
	c.AwaitClass(Ready, UpToDate)
	c.Must(c.Get(own))
	if own.GetResourceVersion() != version {
		t.Errorf("the tenant's object has become %v", own.Object)
	}
}

func TestAProbesObjectsGoWithALostRecord(t *testing.T) {
	c := parallel(t, "probe-lost")
	namespace := thingFleet(c, withProbe("1h"), "a")[0]
	c.Channel("stable", "1.0.0", "1.1.0")
	thing := awaitProbe(c, namespace)
	awaitCheck(c, namespace, "probe", api.CheckWaiting, "not ready yet")
	made := secretIn(c, namespace, thing.GetName())
	c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+namespace))
	c.AwaitGone(thing)
	c.AwaitGone(made)
	setThing(c, namespace, awaitProbe(c, namespace, thing.GetName()).GetName(), thingReady)
	awaitCheck(c, namespace, "probe", api.CheckPassing, "")
}

func TestAProbeWakesNoSleeperAndKeepsNoneAwake(t *testing.T) {
	c := parallel(t, "probe-sleep")
	namespace := thingFleet(c, withProbe("1h")+"\nsleep: {when: Empty, after: 1s}", "a")[0]
	c.Await(namespace, Asleep)

	other := c.Tenant("b", "")
	c.Await(other, Asleep)

	c.Channel("stable", "1.0.0", "1.1.0")
	thing := awaitProbe(c, namespace)
	setThing(c, namespace, thing.GetName(), thingReady)
	c.Await(namespace, On("1.1.0"), Asleep)
	c.Await(other, Asleep, UpToDate)
	ranVersions(c, other)
}

func TestAProbeOfAClusterScopedKindIsRefused(t *testing.T) {
	c := parallel(t, "probe-scope")
	c.Publish("1.0.0", strings.Replace(ThingCRD(""), "Namespaced", "Cluster", 1), Workload{}.String())
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	c.AwaitClass(Ready)
	c.SetClass(withProbe("1h"))
	c.AwaitClass(Stalled(api.ReasonInvalidClass, "probe.objects[0]: Thing is not a namespaced kind"))
	c.SetClass("rollout: {checks: {probe: {objects: [{apiVersion: v1, kind: Namespace, metadata: {name: x}}]}}}")
	c.AwaitClass(Stalled(api.ReasonInvalidClass, "probe.objects[0]: Namespace is not a namespaced kind"))
}

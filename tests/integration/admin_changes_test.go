package integration_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// Every change of the admin's is a rollout.

// awaitRollout gives the id of the class's rollout of a kind.
func awaitRollout(c *Case, kind string, state api.RolloutState) (id string) {
	c.T.Helper()
	c.Eventually(func() error {
		rollouts := c.AwaitClass().Status.Rollouts
		i := slices.IndexFunc(rollouts, func(r api.RolloutStatus) bool { return r.Kind == kind && r.State == state })
		if i < 0 {
			return fmt.Errorf("the rollouts are %+v", rollouts)
		}
		id = rollouts[i].Version
		return nil
	})
	return id
}

func TestAChangeOfNamespacesIsApprovedAndHaltedLikeAVersion(t *testing.T) {
	c := parallel(t, "nsrollout")
	c.Publish("1.0.0", Workload{
		Image: "registry.test/${IMAGE}:${VERSION}", Container: `env: [{name: ACCOUNT, value: "${IMAGE}"}]`,
	}.String(), `{apiVersion: stagger.dev/v1alpha1, kind: Package, spec: {values: [{name: IMAGE, pattern: "[a-z]+"}]}}`)
	c.Channel("stable", "1.0.0")
	const class = `
values: {IMAGE: first}
valuesFromNamespace: [{name: IMAGE, annotation: example.com/image}]
rollout:
  waves: [{name: canary, namespaces: ["*-canary"]}, {name: prod, approval: Manual}]
  checks: {startup: {imagePull: 1s}}
  approved: [%s]`
	c.SetClass(fmt.Sprintf(class, ""))
	canary, prod := c.Tenant("canary", ""), c.Tenant("prod", "")
	c.Await(canary, Runs("1.0.0"))
	c.Await(prod, Runs("1.0.0"))
	pod := c.Pod(prod)

	annotate(c, NamespaceNamed(canary), "example.com/image", "NOT-VALID")
	c.Await(canary, Stalled(api.ReasonRenderFailed))
	annotate(c, NamespaceNamed(prod), "example.com/image", "second")
	id := awaitRollout(c, "Namespace", api.RolloutProgressing)
	c.Await(prod, Waits(api.ReasonWaitingForApproval, id))
	c.StillRuns(prod, pod)
	c.SetClass(fmt.Sprintf(class, "{wave: prod, version: "+id+"}"))
	awaitVariable(c, prod, "second")
	c.AwaitClass(Ready, UpToDate)
	pod = c.Pod(prod)

	annotate(c, NamespaceNamed(canary), "example.com/image", "missing")
	annotate(c, NamespaceNamed(prod), "example.com/image", "missing")
	id = awaitRollout(c, "Namespace", api.RolloutHalted)
	c.Await(canary, Stalled(api.ReasonRolledBack, id))
	if failed := c.Await(prod, Waits(api.ReasonHalted)).Status.FailedChange; failed == nil || failed.ID != id {
		t.Errorf("the failed change is %+v", failed)
	}
	c.StillRuns(prod, pod)

	annotate(c, NamespaceNamed(canary), "example.com/image", "null")
	annotate(c, NamespaceNamed(prod), "example.com/image", "second")
	c.Await(canary, Ready, UpToDate)
	c.AwaitClass(Ready, UpToDate)
}

func TestAValueInASharedConfigMapRestartsThoseWhoReadIt(t *testing.T) {
	c := parallel(t, "sharedvalue")
	const reads = "envFrom: [{configMapRef: {name: common}}]"
	c.Publish("1.0.0", Workload{Container: reads}.String(), sharedWorkload("registry.test/webhook, "+reads),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: common}, data: {level: "${LEVEL}"}}`)
	c.Channel("stable", "1.0.0")
	const class = "{controllerNamespace: stagger-CLASS, values: {LEVEL: %s}, rollout: {hold: %t}}"
	c.SetClass(fmt.Sprintf(class, "info", false))
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod, common := c.Pod(a), c.Named("v1", "ConfigMap", "stagger-CLASS", "common")
	restarts := func() int64 {
		var server appsv1.Deployment
		c.Must(c.Client.Get(t.Context(), client.ObjectKeyFromObject(sharedDeployment(c)), &server))
		return server.Generation - 1
	}

	c.SetClass(fmt.Sprintf(class, "debug", true))
	c.Await(a, Waits(api.ReasonRolloutHeld))
	awaitField(c, common, "info", "data", "level")
	c.StillRuns(a, pod)

	c.SetClass(fmt.Sprintf(class, "debug", false))
	awaitOtherPod(c, a, pod)
	awaitField(c, common, "debug", "data", "level")
	c.AwaitClass(Ready, UpToDate)
	if got := restarts(); got != 1 {
		t.Errorf("the shared workload has changed %d times", got)
	}
}

func TestWhatAnEarlierReleaseRenderedDifferentlyRollsOutAsACorrection(t *testing.T) {
	c := world.Case(t, "corrected")
	all := fleet(c, "", "differs", "same")
	pods := []*corev1.Pod{c.Pod(all[0]), c.Pod(all[1])}
	whileDown(c, func() {
		for i, namespace := range all {
			var stored corev1.ConfigMap
			var fields map[string]any
			c.Must(c.Client.Get(t.Context(), client.ObjectKeyFromObject(recordOf(c, namespace)), &stored))
			c.Must(json.Unmarshal([]byte(stored.Data["v2.json"]), &fields))
			delete(fields, "renderer")
			if workload := fields["objects"].([]any)[0].(map[string]any); i == 0 {
				workload["hash"], workload["workload"].(map[string]any)["podHash"] = "other", "other"
			}
			data, err := json.Marshal(fields)
			c.Must(err)
			stored.Data["v2.json"] = string(data)
			c.Must(c.Client.Update(t.Context(), &stored))
		}
	})
	id := awaitRollout(c, "Correction", api.RolloutProgressing)
	c.Await(all[0], Waits(api.ReasonWaitingForApproval, id))
	c.StillRuns(all[0], pods[0])

	c.SetClass("rollout: {approved: [{wave: rest, version: " + id + "}]}")
	awaitOtherPod(c, all[0], pods[0])
	c.AwaitClass(Ready, UpToDate)
	c.StillRuns(all[1], pods[1])
}

func TestAHaltOutlastsTheLossOfBothRecords(t *testing.T) {
	c := world.Case(t, "haltlost")
	a := fleet(c, "rollout: {checks: {startup: {imagePull: 1s}}}", "a")[0]
	c.Publish("1.1.0", Broken.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonHalted))
	c.Await(a, Stalled(api.ReasonRolledBack), On("1.0.0"))
	pod := c.Pod(a)
	whileDown(c, func() {
		c.Delete(recordOf(c, a))
		c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "class.CLASS"))
	})
	c.Await(a, Runs("1.0.0"), UpToDate)
	c.Sync(a)
	c.AwaitClass(Stalled(api.ReasonHalted, "1.1.0"))
	c.StillRuns(a, pod)
}

func TestAFinalizerThatArrivesWhileTheControllerEndsBringsItBack(t *testing.T) {
	c := parallel(t, "latefinal")
	a, thing := holding(c, "manages: [{group: CLASS.example.com, kind: Thing}]")
	c.Patch(thing, "metadata: {finalizers: null}")
	pod := c.Pod(a)
	annotate(c, pod, standin.HoldTermination, `"true"`)
	c.Delete(c.ContextIn(a))
	c.Await(a, Is(api.ConditionReconciling, true, api.ReasonDeleting, pod.Name))

	c.Patch(thing, "metadata: {finalizers: [example.com/hold]}")
	annotate(c, pod, standin.HoldTermination, "null")
	c.Await(a, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing db"))
	awaitDeployment(c, a, "a ready pod", func(d *appsv1.Deployment) bool { return d.Status.ReadyReplicas == 1 })
	c.Patch(thing, "metadata: {finalizers: null}")
	c.AwaitGone(c.ContextIn(a))
}

func TestTheRendersOfADeletedTenantGo(t *testing.T) {
	c := parallel(t, "ownrenders")
	c.PublishFiles("1.0.0", withTemplate(c.PlayedChart("1.0.0"), `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: extra}, data: {hash: "{{ sha256sum .Values.watchNamespace }}"}}`))
	c.Channel("stable", "1.0.0")
	c.SetClass(watchesTenant)
	stays, goes := c.Tenant("stays", ""), c.Tenant("goes", "")
	c.Await(stays, Runs("1.0.0"))
	kept := storedRenders(c)
	c.Await(goes, Runs("1.0.0"))
	awaitStoredRenders(c, 3)
	c.Delete(c.ContextIn(goes))
	awaitStoredRenders(c, 2)
	for _, name := range storedRenders(c) {
		if !slices.Contains(kept, name) {
			t.Errorf("%s is left in place of one of %v", name, kept)
		}
	}
}

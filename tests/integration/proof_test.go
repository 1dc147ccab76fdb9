package integration_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// These tests are about what a rollout may take as proof, and what it may blame.

func TestAChangeOfWhatAPodReadsIsASwap(t *testing.T) {
	c := parallel(t, "envfrom")
	c.Publish("1.0.0", Workload{
		Container: `envFrom: [{configMapRef: {name: "env-${INSTANCE}"}}]`,
		PodSpec:   `volumes: [{name: key, secret: {secretName: "key-${INSTANCE}"}}]`,
	}.String(),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "env-${INSTANCE}"}, data: {LEVEL: "${LEVEL}"}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: "key-${INSTANCE}"}, stringData: {key: "${KEY}"}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: unread, namespace: "${NAMESPACE}"},
  data: {note: "${NOTE}"}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("values: {LEVEL: a, KEY: a, NOTE: a}")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	for _, values := range []string{"{LEVEL: b, KEY: a, NOTE: a}", "{LEVEL: b, KEY: b, NOTE: a}"} {
		pod := c.Pod(a)
		c.SetClass("values: " + values)
		awaitNewPod(c, a, pod)
	}
	pod := c.Pod(a)
	c.SetClass("values: {LEVEL: b, KEY: b, NOTE: b}")
	awaitField(c, c.Named("v1", "ConfigMap", a, "unread"), "b", "data", "note")
	c.Await(a, Runs("1.0.0"), UpToDate)
	c.StillRuns(a, pod)
}

// awaitNewPod waits until the namespace's only pod is another one, and is ready.
func awaitNewPod(c *Case, namespace string, old *corev1.Pod) (pod *corev1.Pod) {
	c.T.Helper()
	c.Eventually(func() error {
		pods := c.Pods(namespace)
		if len(pods) != 1 || pods[0].UID == old.UID || len(pods[0].Status.ContainerStatuses) == 0 ||
			!pods[0].Status.ContainerStatuses[0].Ready {
			return fmt.Errorf("%s has no new pod that is ready", namespace)
		}
		pod = &pods[0]
		return nil
	})
	c.Await(namespace, Ready)
	return pod
}

// awaitRecord waits until a Context's record holds a text, for what status does not show.
func awaitRecord(c *Case, namespace, text string) {
	c.T.Helper()
	c.Eventually(func() error {
		record := c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+namespace)
		if err := c.Get(record); err != nil || !strings.Contains(fmt.Sprint(record.Object["data"]), text) {
			return errors.Join(fmt.Errorf("the record lacks %s: %v", text, record.Object["data"]), err)
		}
		return nil
	})
}

// soakingFleet gives tenants on 1.0.0 whose class then has a canary wave with a long soak.
func soakingFleet(c *Case, names ...string) []string {
	c.T.Helper()
	all := fleet(c, "", names...)
	c.SetClass(`rollout: {waves: [{name: canary, namespaces: ["*-canary"], soak: 1h}]}`)
	c.AwaitClass() // or a version could be released with no waves
	return all
}

func TestAVersionWhosePodsAreEvictedFailsItsSoak(t *testing.T) {
	c := parallel(t, "evicted")
	all := soakingFleet(c, "canary", "rest")
	c.Release("1.0.0", "1.1.0")
	c.Await(all[0], Runs("1.1.0"))
	pod := c.Pod(all[0])
	for i := range 3 {
		if i > 0 {
			pod = awaitNewPod(c, all[0], pod)
		}
		awaitRecord(c, all[0], string(pod.UID))
		evicted := client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Failed", "reason": "Evicted"}}`))
		c.Must(c.Client.Status().Patch(t.Context(), pod, evicted))
	}
	c.Await(all[0], Stalled(api.ReasonRolledBack, "evicted its pod 3 times"), On("1.0.0"))
	c.AwaitClass(Stalled(api.ReasonHalted))
	ranVersions(c, all[1], "1.0.0")
}

func TestADeletedCanaryLetsNothingThrough(t *testing.T) {
	c := parallel(t, "nocanary")
	all := fleet(c, "rollout: {waves: ["+canaryWave+"]}", "canary", "rest")
	pod := c.Pod(all[1])
	c.Publish("1.1.0", Broken.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(all[0], stuckOn("cannot be pulled"))
	c.Delete(c.ContextIn(all[0]))
	c.AwaitGone(c.ContextIn(all[0]))
	c.AwaitClass(counts(c, 1), Waits(api.ReasonRollingOut, "no Context of wave canary has proved it"))
	c.SetContext(all[0], "")
	c.Await(all[0], Is(api.ConditionReconciling, true, api.ReasonStarting, "cannot be pulled"))
	c.Sync(all[1])
	c.Await(all[1], Waits(api.ReasonWaitingForWave))
	c.StillRuns(all[1], pod)
}

func TestRemovingAPatchThatAVersionNeedsStopsAtTheCanary(t *testing.T) {
	c := parallel(t, "unpatch")
	const patch = `patches: [{target: {kind: Deployment}, ` +
		`patch: "[{op: replace, path: /spec/template/spec/containers/0/image, value: patched}]"}], `
	const class = `{%s rollout: {progressDeadline: %s, waves: [` + canaryWave + `]}}`
	all := fleet(c, fmt.Sprintf(class, "", "10m"), "canary", "prod")
	pod := c.Pod(all[1])
	c.SetClass(fmt.Sprintf(class, patch, "10m"))
	awaitNewPod(c, all[1], pod)
	c.Publish("2.0.0", Broken.String())
	c.Channel("stable", "1.0.0", "2.0.0")
	c.Await(all[1], Runs("2.0.0"))
	pod = c.Pod(all[1])

	c.SetClass(fmt.Sprintf(class, "", "10m"))
	c.Await(all[0], stuckOn("cannot be pulled"))
	c.Await(all[1], Waits(api.ReasonWaitingForWave))
	c.SetClass(fmt.Sprintf(class, "", "5s"))
	c.AwaitClass(Stalled(api.ReasonHalted, "settings"))
	c.StillRuns(all[1], pod)
}

func TestRevertingBadSettingsLiftsTheHaltOfAGoodVersion(t *testing.T) {
	c := parallel(t, "revert")
	const class = `{values: {NEXT: %s}, rollout: {progressDeadline: %s, waves: [` + canaryWave + `]}}`
	all := fleet(c, fmt.Sprintf(class, "missing", "10m"), "canary", "rest")
	c.Publish("1.1.0", Workload{Image: "${NEXT}"}.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(all[0], stuckOn("cannot be pulled"))
	c.SetClass(fmt.Sprintf(class, "missing", "8s"))
	c.AwaitClass(Stalled(api.ReasonHalted, "--version 1.1.0"))
	c.SetClass(fmt.Sprintf(class, "present", "10m"))
	c.Await(all[1], Runs("1.1.0"))
	c.AwaitClass(Ready, UpToDate)
}

func TestAnOverrideThatCannotBeScheduledIsNoSuccess(t *testing.T) {
	const override = `overrides: [{namespaces: ["*-prod*"], patches: [{target: {kind: Deployment},
  patch: "[{op: add, path: /spec/template/spec/nodeSelector, value: {pool: mistyped}}]"}]}]`
	t.Run("halts in the second namespace", func(t *testing.T) {
		c := parallel(t, "mistyped")
		all := fleet(c, "rollout: {}", "prod1", "prod2", "prod3")
		spared := map[string]*corev1.Pod{}
		for _, namespace := range all {
			spared[namespace] = c.Pod(namespace)
		}
		c.SetClass("{rollout: {progressDeadline: 10s}, " + override + "}")
		rollouts := c.AwaitClass(Stalled(api.ReasonHalted)).Status.Rollouts
		// The namespaces of one wave take their turns in no fixed order.
		for _, namespace := range rollouts[len(rollouts)-1].Waves[0].FailedNamespaces {
			delete(spared, namespace)
			c.AwaitClass(Stalled(api.ReasonHalted, namespace))
		}
		if len(spared) != 1 {
			t.Fatalf("want two of the three namespaces to have failed: %+v", rollouts)
		}
		for namespace, pod := range spared {
			c.StillRuns(namespace, pod)
		}
	})
	t.Run("fails where nothing halts", func(t *testing.T) {
		c := parallel(t, "tolerated")
		all := fleet(c, "", "dev", "prod1", "prod2")
		c.SetClass("{rollout: {progressDeadline: 5s, maxFailures: 100, maxConcurrent: 2}, " + override + "}")
		status := c.AwaitClass(Stalled(api.ReasonRolloutFailed, all[1], all[2]), Waits("")).Status
		if last := status.Rollouts[len(status.Rollouts)-1]; last.State != api.RolloutFailed {
			t.Errorf("the rollout is %+v", last)
		}
	})
}

func TestRemovingAnIgnoreRuleWaitsForHoldAndTheWaves(t *testing.T) {
	c := parallel(t, "unignore")
	const ignore = "ignore: [{paths: [/spec/template/spec/containers/*/env]}]"
	all := fleet(c, ignore, "canary", "rest")
	pods := map[string]*corev1.Pod{}
	c.Tampered = true
	for _, namespace := range all {
		old, deployment := c.Pod(namespace), deploymentOf(c, namespace)
		kubectl(c, "-n", deployment.Namespace, "set", "env", "deployment/"+deployment.Name, "THEIRS=1")
		pods[namespace] = awaitNewPod(c, namespace, old)
	}
	const class = `rollout: {hold: %t, maxConcurrent: 2, waves: [{name: canary, namespaces: ["*-canary"], soak: %s}]}`
	c.SetClass(fmt.Sprintf(class, true, "1h"))
	c.Await(all[0], Waits(api.ReasonRolloutHeld))
	c.Await(all[1], Waits(api.ReasonWaitingForWave, "ignore rules"))
	for _, namespace := range all {
		c.StillRuns(namespace, pods[namespace])
	}
	c.SetClass(fmt.Sprintf(class, false, "1h"))
	awaitNewPod(c, all[0], pods[all[0]])
	c.Await(all[1], Waits(api.ReasonWaitingForWave, "has not reached wave rest"))
	c.StillRuns(all[1], pods[all[1]])
	c.SetClass(fmt.Sprintf(class, false, "1s"))
	if env := awaitNewPod(c, all[1], pods[all[1]]).Spec.Containers[0].Env; len(env) > 0 {
		t.Errorf("the pod still has %v", env)
	}
}

func TestARefusedVersionIsNotShownAsReleased(t *testing.T) {
	c := parallel(t, "unreleased")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""))
	c.Publish("2.0.0", Workload{}.String(), strings.Replace(ThingCRD(""), "name: v1,", "name: v2,", 1))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	c.AwaitClass(Ready)
	c.Channel("stable", "1.0.0", "2.0.0")
	status := c.AwaitClass(Stalled(api.ReasonCRDChangeRefused), On("1.0.0")).Status
	if status.Rollouts[0].State != api.RolloutRefused {
		t.Errorf("the rollout is %+v", status.Rollouts[0])
	}
}

func TestACanaryWithNoReplicasProvesNothing(t *testing.T) {
	c := parallel(t, "noreplicas")
	all := fleet(c, "rollout: {waves: ["+canaryWave+"]}", "canary", "rest")
	pod := c.Pod(all[1])
	c.Publish("1.1.0", Workload{Spec: "replicas: 0"}.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(all[0], On("1.1.0"))
	c.AwaitClass(On("1.1.0"), func(s State) bool {
		return Waits(api.ReasonRollingOut, "no Context of wave canary has proved it")(s) || UpToDate(s)
	})
	c.StillRuns(all[1], pod)
}

func TestAFirstVersionThatFailsEverywhereIsNoSuccess(t *testing.T) {
	c := parallel(t, "firstfails")
	c.Publish("1.0.0", Broken.String())
	c.Channel("stable", "1.0.0")
	c.SetClass("rollout: {progressDeadline: 3s}")
	c.Tenant("a", "")
	c.Tenant("b", "")
	c.AwaitClass(Is(api.ConditionStalled, true, "", "failed in every namespace", "cannot be pulled"))
}

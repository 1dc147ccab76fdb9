package integration_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// leaveTerminating does to a pod what a dead node does, and gives the pod that replaces it.
func leaveTerminating(c *Case, namespace string, pod *corev1.Pod) (replacement *corev1.Pod) {
	c.T.Helper()
	annotate(c, pod, standin.HoldTermination, `"true"`)
	c.Delete(pod, client.GracePeriodSeconds(1))
	c.Eventually(func() error {
		for _, other := range c.Pods(namespace) {
			if other.UID != pod.UID && other.Status.Phase == corev1.PodRunning {
				replacement = &other
				return nil
			}
		}
		return errors.New("no pod has replaced it")
	})
	return replacement
}

func TestAWorkingControllerNeitherSleepsNorSwapsBesideAPodThatDoesNotEnd(t *testing.T) {
	c := parallel(t, "deadnode")
	sleepyClass(c, sleepsWhenEmpty)
	a := sleepingTenant(c, "a")
	create(c, thingIn(c, a))
	c.Await(a, Runs("1.0.0"))
	stuck := c.Pod(a)
	replacement := leaveTerminating(c, a, stuck)

	c.Delete(thingIn(c, a))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonWaitingForPod, stuck.Name),
		Is(api.ConditionSleeping, false, api.ReasonAwake, stuck.Name))
	c.Must(c.Get(replacement))
	if replacement.DeletionTimestamp != nil {
		t.Error("the pod that works was stopped")
	}

	annotate(c, stuck, standin.HoldTermination, "null")
	c.Await(a, Asleep, UpToDate)
}

func TestAWorkingControllerIsNotStoppedUnderAnExceededQuota(t *testing.T) {
	c := parallel(t, "overquota")
	all := fleet(c, `{controllerNamespace: "${NAMESPACE}-system", rollout: {}}`, "a", "b")
	working := c.Pod(all[0])
	quota := c.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: CLASS-a-system}, " +
		"spec: {hard: {pods: 0}}}")
	awaitField(c, quota, "1", "status", "used", "pods")
	c.Release("1.0.0", "1.1.0")
	c.Await(all[1], Runs("1.1.0"))
	c.Await(all[0], Runs("1.0.0"), Waits(api.ReasonWaitingForQuota, "-system/none allows 0 of pods, and 1 is used"))
	if c.Pod(all[0]).UID != working.UID {
		t.Error("the pod that works was stopped")
	}

	c.Delete(quota)
	c.Await(all[0], Runs("1.1.0"), UpToDate)
}

func TestOldPodsThatDoNotEndHaltNoVersion(t *testing.T) {
	c := parallel(t, "oldpods")
	all := fleet(c, "rollout: {progressDeadline: 5s, maxConcurrent: 2}", "a", "b")
	var held []*corev1.Pod
	for _, namespace := range all {
		held = append(held, c.Pod(namespace))
		annotate(c, held[len(held)-1], standin.HoldTermination, `"true"`)
	}
	c.Release("1.0.0", "1.1.0")
	for _, namespace := range all {
		c.Await(namespace, Stalled(api.ReasonProgressDeadlineExceeded, "to end", "tries it again"))
	}
	// The deadline that follows is for a pod that starts on a busy machine.
	c.SetClass("rollout: {maxConcurrent: 2}")
	c.AwaitClass()
	for i, namespace := range all {
		annotate(c, held[i], standin.HoldTermination, "null")
		c.Await(namespace, Runs("1.1.0"))
		ranVersions(c, namespace, "1.0.0", "1.1.0")
	}
	if halts := c.AwaitClass(Ready).Status.Halts; len(halts) > 0 {
		t.Errorf("halted are %v", halts)
	}
}

func TestDrainsOnlyMakeASoakBeginAnew(t *testing.T) {
	c := parallel(t, "drained")
	all := soakingFleet(c, "canary", "rest")
	c.Release("1.0.0", "1.1.0")
	c.Await(all[0], Runs("1.1.0"))
	pod := c.Pod(all[0])
	for range 4 {
		awaitRecord(c, all[0], string(pod.UID))
		c.Must(c.Client.SubResource("eviction").Create(t.Context(), pod, &policyv1.Eviction{}))
		pod = awaitOtherPod(c, all[0], pod)
	}
	awaitRecord(c, all[0], string(pod.UID))
	c.Await(all[0], Runs("1.1.0"))
	ranVersions(c, all[0], "1.0.0", "1.1.0")
}

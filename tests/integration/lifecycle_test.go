package integration_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

func TestPinSwapsAndEachStepIsAnEvent(t *testing.T) {
	c := parallel(t, "pin")
	a := running(c, "")
	b := c.Tenant("b", "")
	c.Await(b, Runs("1.1.0"), UpToDate)
	other := c.Pod(b)

	c.SetContext(a, `version: "~1.1"`)
	c.Await(a, Runs("1.1.0"))
	c.SetContext(a, "version: v1.0.0")
	c.Await(a, Runs("1.0.0"))
	c.SetContext(a, "{version: v1.0.0, paused: true}")
	c.Await(a, Paused, Ready, InPhase(api.PhasePaused))

	ranVersions(c, a, "1.0.0", "1.1.0", "1.0.0")
	c.StillRuns(b, other)
	for _, reason := range []string{"Started", "Swapping", "Ready", "Stopped"} {
		c.AwaitEvent(a, reason)
	}
}

func TestPodsThatEndSlowly(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			c := parallel(t, "slow-"+strings.ToLower(kind))
			for _, version := range []string{"1.0.0", "1.1.0"} {
				c.Publish(version, Workload{Kind: kind}.String(), Workload{Name: "helper"}.String())
			}
			c.Channel("stable", "1.0.0", "1.1.0")
			c.SetClass("")
			a := c.Tenant("a", "version: 1.0.0")
			c.Await(a, Runs("1.0.0"))
			hold := func() (release func(), name string) {
				pod := &c.Pods(a)[0]
				annotate(c, pod, standin.HoldTermination, `"true"`)
				return func() { annotate(c, pod, standin.HoldTermination, "null") }, pod.Name
			}

			release, name := hold()
			c.SetContext(a, "{version: 1.0.0, paused: true}")
			c.Await(a, InPhase(api.PhaseStopping),
				Is(api.ConditionPaused, false, api.ReasonStopping, name, standin.NodeName))
			c.SetContext(a, "version: 1.0.0")
			c.Await(a, Is(api.ConditionReconciling, true, api.ReasonStarting, name))
			release()
			c.Await(a, Runs("1.0.0"))

			release, name = hold()
			c.SetContext(a, "version: 1.1.0")
			c.Await(a, Is(api.ConditionReconciling, true, api.ReasonSwapping, name), On("1.0.0"))
			release()
			c.Await(a, Runs("1.1.0"))
			ranVersions(c, a, "1.0.0", "1.1.0")
		})
	}
}

func TestAStoppedContextChangesNothingElse(t *testing.T) {
	c := parallel(t, "stopped")
	c.Release("1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "{version: 1.0.0, paused: true}")
	c.Await(a, Paused, Ready)
	if objects := applied(c, a); len(objects) > 0 {
		t.Fatalf("a Context created paused has %v", objects)
	}
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))

	c.SetContext(a, "{version: 1.1.0, paused: true}")
	status := c.Await(a, Paused, Ready, Waits("")).Status
	if status.TargetVersion != "1.1.0" || status.CurrentVersion != "1.0.0" {
		t.Errorf("current %s, target %s", status.CurrentVersion, status.TargetVersion)
	}
	if version := deploymentOf(c, a).Labels[api.VersionLabel]; version != "1.0.0" {
		t.Errorf("version %s was applied during the pause", version)
	}
	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	ranVersions(c, a, "1.0.0", "1.1.0")
}

func TestStoppingAlwaysWorks(t *testing.T) {
	c := parallel(t, "always")
	a := running(c, "")
	cycle := func(spec string, running ...Want) {
		t.Helper()
		c.SetContext(a, "{paused: true, "+spec+"}")
		c.Await(a, Paused, Ready)
		if pods := c.Pods(a); len(pods) > 0 {
			t.Fatalf("paused with %d pods", len(pods))
		}
		c.SetContext(a, "{"+spec+"}")
		c.Await(a, running...)
		c.Eventually(func() error {
			if pods := c.Pods(a); len(pods) != 1 {
				return fmt.Errorf("%d pods", len(pods))
			}
			return nil
		})
	}
	cycle("version: 9.9.9", Stalled(api.ReasonVersionNotFound))

	c.SetClass("source: {path: nowhere}")
	c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonSourceUnavailable))
	cycle("version: 1.0.0", Runs("1.0.0"))

	c.Delete(c.Class())
	c.Patch(c.Class(), "metadata: {finalizers: null}")
	cycle("version: 1.0.0", Stalled(api.ReasonClassNotFound))

	c.Delete(c.ContextIn(a))
	awaitNothingLeft(c, a)
}

func TestAStatefulSetWhosePodsNeverBecameReady(t *testing.T) {
	c := parallel(t, "unready")
	c.Publish("1.0.0", Workload{Kind: "StatefulSet", Spec: "replicas: 2"}.String())
	c.Publish("1.1.0", Workload{Kind: "StatefulSet", Image: Broken.Image}.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Is(api.ConditionReady, false, "", "registry.test/missing:1.1.0 cannot be pulled"))
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))

	// With none ready, the StatefulSet's controller takes down no pod but the first unready one.
	for _, pod := range c.Pods(a) {
		annotate(c, &pod, standin.NeverReady, `"true"`)
	}
	c.Await(a, Is(api.ConditionReady, false, api.ReasonNotReady))
	c.SetContext(a, "{version: 1.0.0, paused: true}")
	c.Await(a, Paused)
}

func TestAWorkloadThatWasDeletedWithoutItsPodsStillStops(t *testing.T) {
	c := parallel(t, "orphan")
	a := running(c, "")
	annotate(c, c.ContextIn(a), api.SuspendAnnotation, `"true"`)
	c.Await(a, InPhase(api.PhaseSuspended))
	deployment := deploymentOf(c, a)
	c.Delete(deployment, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	c.AwaitGone(deployment)

	c.SetContext(a, "{version: 1.0.0, paused: true}")
	c.Await(a, Paused)
	annotate(c, c.ContextIn(a), api.SuspendAnnotation, "null")
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
}

func TestAwkwardNamespaces(t *testing.T) {
	c := parallel(t, "awkward")
	c.Publish("1.0.0+build.7",
		Workload{PodSpec: OwnAccount, Kind: "StatefulSet", Container: `args: ["${NAMESPACE}"]`}.String(), Access)
	c.Channel("stable", "1.0.0+build.7")
	c.SetClass("")
	for _, namespace := range []string{"123", "true", strings.Repeat("n", 63)} {
		c.SetContext(namespace, "")
		c.Await(namespace, Runs("1.0.0+build.7"))
		pod := c.Pod(namespace)
		if pod.Spec.Containers[0].Args[0] != namespace || pod.Labels[api.VersionLabel] != "1.0.0_build.7" {
			t.Errorf("pod of %s has args %v and labels %v", namespace, pod.Spec.Containers[0].Args, pod.Labels)
		}
	}
}

func TestAContextNeverMovesDownByItself(t *testing.T) {
	c := parallel(t, "down")
	c.Release("1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.1.0"))
	pod := c.Pod(a)

	c.Channel("stable", "1.0.0")
	c.AwaitClass(Ready, On("1.0.0"))
	c.Sync(a)
	c.Await(a, Runs("1.1.0"), UpToDate)
	c.StillRuns(a, pod)

	c.SetClass(`allowedVersions: "<1.1.0"`)
	c.Await(a, Runs("1.0.0"))
}

func TestApplyingAnEmptySpecUndoesTheLastField(t *testing.T) {
	c := parallel(t, "emptied")
	a := running(c, "")
	const head = "{apiVersion: stagger.dev/v1alpha1, kind: Context, metadata: {name: CLASS, namespace: CLASS-a}, "
	c.Apply(head + "spec: {paused: true}}")
	c.Await(a, Paused)
	c.Apply(head + "spec: {}}")
	c.Await(a, Runs("1.1.0"))
	c.Apply("{apiVersion: stagger.dev/v1alpha1, kind: ControllerClass, metadata: {name: CLASS}, spec: {}}")
}

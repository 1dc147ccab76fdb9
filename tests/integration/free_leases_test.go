package integration_test

import (
	"fmt"
	"slices"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const noLeaderCheck = "checks: {disabled: [Leader]}"

// holderOf reads the Lease that holdLease has made for a pod.
func holderOf(c *Case, pod *corev1.Pod) string {
	c.T.Helper()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Labels[api.NamespaceLabel]},
	}
	c.Must(c.Get(lease))
	return *lease.Spec.HolderIdentity
}

// expectFreedBeforeStart lets a namespace's pod lead, and has restart replace it.
func expectFreedBeforeStart(c *Case, namespace string, restart func(old *corev1.Pod)) {
	c.T.Helper()
	old, requests := c.Pod(namespace), recordRequests(c)
	holdLease(c, namespace)
	restart(old)
	c.Eventually(func() error {
		made := slices.DeleteFunc(requests(), func(r testcluster.Request) bool {
			return r.Namespace != old.Namespace || !r.IsWrite() || (r.Group != "apps" && r.Resource != "leases")
		})
		freed := slices.IndexFunc(made, func(r testcluster.Request) bool { return r.Resource == "leases" })
		// The last write of the workload is the one that scales it up.
		if pod := c.Pod(namespace); pod.UID == old.UID || freed < 1 || freed == len(made)-1 {
			return fmt.Errorf("pod %s came after %s and the writes %v", pod.Name, old.Name, made)
		}
		return nil
	})
	if holder := holderOf(c, old); holder != "" {
		c.T.Errorf("the Lease is still held by %s", holder)
	}
}

func TestTheOldPodsLeaseIsFreedBeforeTheNextStarts(t *testing.T) {
	for name, kind := range map[string]string{"free-deployment": "Deployment", "free-statefulset": "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			c := parallel(t, name)
			for _, version := range []string{"1.0.0", "1.1.0"} {
				c.Publish(version, Workload{Kind: kind}.String())
			}
			c.Channel("stable", "1.0.0")
			c.SetClass("rollout: {" + noLeaderCheck + "}")
			namespace := c.Tenant("a", "")
			c.Await(namespace, Runs("1.0.0"))

			t.Log("a resume")
			expectFreedBeforeStart(c, namespace, func(*corev1.Pod) {
				c.SetContext(namespace, "paused: true")
				c.Await(namespace, Paused)
				c.SetContext(namespace, "paused: false")
				c.Await(namespace, Runs("1.0.0"))
			})
			t.Log("a swap")
			c.SetClass(`rollout: {waves: [{name: all, namespaces: ["*"], soak: 1h}], ` + noLeaderCheck + "}")
			c.AwaitClass(Ready)
			expectFreedBeforeStart(c, namespace, func(*corev1.Pod) {
				c.Channel("stable", "1.0.0", "1.1.0")
				c.Await(namespace, On("1.1.0"))
			})
			t.Log("a rollback")
			expectFreedBeforeStart(c, namespace, func(old *corev1.Pod) {
				c.Patch(old, `metadata: {annotations: {`+standin.Crash+`: "1"}}`)
				c.Await(namespace, On("1.0.0"), Stalled(api.ReasonRolledBack))
			})
		})
	}
}

func TestASleepersLeaseIsFreedBeforeItWakes(t *testing.T) {
	c := parallel(t, "free-sleeper")
	sleepyClass(c, "sleep: {when: Empty, after: 1s}")
	namespace := sleepingTenant(c, "a")
	create(c, thingIn(c, namespace))
	c.Await(namespace, Runs("1.0.0"))
	expectFreedBeforeStart(c, namespace, func(*corev1.Pod) {
		c.Delete(thingIn(c, namespace))
		c.Await(namespace, Asleep)
		create(c, thingIn(c, namespace))
		c.Await(namespace, Runs("1.0.0"))
	})
}

func TestTheLeaseOfAPodThatOnlyVanishedStays(t *testing.T) {
	c := parallel(t, "free-vanished")
	namespace := fleet(c, "", "a")[0]
	holdLease(c, namespace)
	old := c.Pod(namespace)
	c.Patch(old, `metadata: {annotations: {`+standin.HoldTermination+`: "true"}}`)
	c.SetContext(namespace, "paused: true")
	c.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonStopping, old.Name))
	c.Delete(old, client.GracePeriodSeconds(0))
	c.Await(namespace, Paused)
	c.SetContext(namespace, "paused: false")
	c.Await(namespace, Runs("1.0.0"))
	if holder := holderOf(c, old); holder != old.Name+"_1f" {
		t.Errorf("the Lease is held by %q", holder)
	}
}

func TestAFreedLeaseLeavesNeighboursAloneAndStillShowsThatItsControllerLed(t *testing.T) {
	c := parallel(t, "free-shared")
	all := fleet(c, "controllerNamespace: CLASS-system", "a", "b")
	holdLease(c, all[0])
	holdLease(c, all[1])
	old, neighbour := c.Pod(all[0]), c.Pod(all[1])
	c.SetContext(all[0], "paused: true")
	c.Await(all[0], Paused)
	if own, other := holderOf(c, old), holderOf(c, neighbour); own != "" || other != neighbour.Name+"_1f" {
		t.Errorf("the Leases are held by %q and %q", own, other)
	}
	freed := c.Named("coordination.k8s.io/v1", "Lease", old.Namespace, all[0])
	c.Must(c.Get(freed))
	if kept := freed.GetAnnotations()["stagger.dev/freed-duration"]; kept != "15s" {
		t.Errorf("the Lease's duration is kept as %q", kept)
	}

	c.Release("1.0.0", "1.1.0")
	c.SetContext(all[0], "version: 1.1.0")
	c.Await(all[0], Is(api.ConditionReconciling, true, api.ReasonWaitingForChecks, "holds no Lease"))
}

func TestALeaseThatCannotBeFreedHoldsUpNothing(t *testing.T) {
	c := parallel(t, "free-refused")
	namespace := fleet(c, "", "a")[0]
	holdLease(c, namespace)
	old := c.Pod(namespace)
	c.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: CLASS},
  spec: {validations: [{expression: "object.metadata.name != 'CLASS-a'"}], matchConstraints: {resourceRules: [
    {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [leases]}]}}}`)
	c.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  metadata: {name: CLASS}, spec: {policyName: CLASS, validationActions: [Deny]}}`)
	lease := c.Named("coordination.k8s.io/v1", "Lease", old.Namespace, namespace)
	c.Eventually(func() error {
		c.Must(c.Get(lease))
		if c.Client.Update(t.Context(), lease, client.DryRunAll) == nil {
			return fmt.Errorf("Lease %s can still be written", namespace)
		}
		return nil
	})
	requests := recordRequests(c)
	c.SetContext(namespace, "paused: true")
	c.Await(namespace, Paused)
	c.SetContext(namespace, "paused: false")
	c.Await(namespace, Runs("1.0.0"), Is(api.ConditionStalled, false, ""))
	if holder := holderOf(c, old); holder == "" {
		t.Error("the Lease was freed, so the test shows nothing")
	}
	c.Eventually(func() error {
		tries := slices.DeleteFunc(requests(), func(r testcluster.Request) bool {
			return r.Namespace != old.Namespace || r.Resource != "leases" || !r.IsWrite()
		})
		if len(tries) < 2 {
			return fmt.Errorf("the refused write was not tried again: %v", tries)
		}
		return nil
	})
}

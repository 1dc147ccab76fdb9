package integration_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// holdLease plays the leader election of a namespace's pod.
func holdLease(c *Case, namespace string) {
	c.T.Helper()
	pod := c.Pod(namespace)
	c.Apply(fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %[4]s, namespace: %[1]s}, "+
		"spec: {holderIdentity: %[2]s_1f, leaseDurationSeconds: 15, acquireTime: %[3]q, renewTime: %[3]q}}",
		pod.Namespace, pod.Name, time.Now().UTC().Format(metav1.RFC3339Micro), namespace))
}

func TestAVersionIsReadyOnlyOnceItHoldsTheLease(t *testing.T) {
	c := parallel(t, "leader")
	namespace := fleet(c, "", "a")[0]
	holdLease(c, namespace)
	awaitsLease := Is(api.ConditionReconciling, true, api.ReasonWaitingForChecks, "is ready but holds no Lease")

	c.Release("1.0.0", "1.1.0")
	c.Await(namespace, On("1.0.0"), awaitsLease)
	holdLease(c, namespace)
	c.Await(namespace, Runs("1.1.0"))

	c.Release("1.0.0", "1.1.0", "1.2.0")
	c.Await(namespace, On("1.1.0"), awaitsLease)
	c.SetClass("rollout: {progressDeadline: 1s}")
	c.AwaitClass(Stalled(api.ReasonHalted, "check leader", "holds no Lease"))
	c.SetClass("")
	c.Await(namespace, On("1.1.0"), Stalled(api.ReasonRolledBack, "version 1.2.0"))

	c.SetClass("rollout: {checks: {disabled: [Leader]}}")
	c.Release("1.0.0", "1.1.0", "1.2.0", "1.3.0")
	c.Await(namespace, Runs("1.3.0"))
}

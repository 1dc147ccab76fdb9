package integration_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// startSlowly gives a namespace whose first pod runs, and does not become ready until the test lets it.
func startSlowly(c *Case, documents ...string) string {
	c.T.Helper()
	c.Publish("1.0.0", append([]string{ThingCRD(""), Workload{Annotations: standin.NeverReady + `: "true"`}.String()},
		documents...)...)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	namespace := c.Tenant("a", "")
	c.Eventually(func() error {
		if len(c.Pods(namespace)) == 0 {
			return errors.New("there is no pod yet")
		}
		return nil
	})
	return namespace
}

// isRecordedAsApplied reads the stored record.
func isRecordedAsApplied(c *Case, namespace string) bool {
	c.T.Helper()
	stored := &corev1.ConfigMap{}
	stored.Namespace, stored.Name = testcluster.OperatorNamespace, "context."+c.Name+"."+namespace
	c.Must(c.Get(stored))
	return strings.Contains(stored.Data["v2.json"], `"applied":true`)
}

// whileDownAndUnsaved skips on a machine so slow that the operator has run out of patience before it is killed.
func whileDownAndUnsaved(c *Case, namespace string, work func()) {
	c.T.Helper()
	whileDown(c, func() {
		if !isRecordedAsApplied(c, namespace) {
			work()
		} else if age := time.Since(c.Pod(namespace).CreationTimestamp.Time); age > 8*time.Second {
			c.T.Skipf("the operator was killed only %s after the start", age)
		} else {
			c.T.Fatal("the record was written before the pod became ready")
		}
	})
}

func TestAFirstStartIsRecordedEvenIfItIsNeverReady(t *testing.T) {
	c := parallel(t, "first-writes")
	namespace := startSlowly(c)
	c.Eventually(func() error {
		if !isRecordedAsApplied(c, namespace) {
			return errors.New("the record lacks what was applied")
		}
		return nil
	})
}

// The next operator must know that a webhook, which nothing answers yet, or a kept Secret is the Context's own.
func TestAFirstStartIsRecordedAtOnceWhereARestartNeedsIt(t *testing.T) {
	for name, documents := range map[string][]string{
		"first-webhook": servedWebhook,
		"first-kept": {`{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: "${CONTROLLER_NAMESPACE}",
  annotations: {helm.sh/resource-policy: keep}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, name)
			namespace := startSlowly(c, documents...)
			c.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonStarting))
			if !isRecordedAsApplied(c, namespace) {
				t.Error("the record lacks what was applied")
			}
		})
	}
}

func TestAFirstStartThatWasNotRecordedYetGoesOnAfterARestart(t *testing.T) {
	c := world.Case(t, "first-restart")
	namespace := startSlowly(c)
	pod := c.Pod(namespace)
	whileDownAndUnsaved(c, namespace, func() {
		c.Patch(pod, "metadata: {annotations: {"+standin.NeverReady+": null}}")
	})
	c.Await(namespace, Runs("1.0.0"))
	c.StillRuns(namespace, pod)
}

func TestAFirstStartThatWasNotRecordedYetIsDrained(t *testing.T) {
	c := world.Case(t, "first-drain")
	namespace := startSlowly(c)
	pod, thing := c.Pod(namespace), thingIn(c, namespace)
	whileDownAndUnsaved(c, namespace, func() {
		thing.SetFinalizers([]string{"example.com/hold"})
		create(c, thing)
		c.Delete(c.ContextIn(namespace))
	})
	c.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing one"))
	c.StillRuns(namespace, pod)
	c.Patch(thing, "metadata: {finalizers: null}")
	c.AwaitGone(c.ContextIn(namespace))
}

package integration_test

import (
	"fmt"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func awaitVariable(c *Case, namespace, want string) {
	c.T.Helper()
	c.Eventually(func() error {
		if pods := c.Pods(namespace); len(pods) != 1 || pods[0].Spec.Containers[0].Env[0].Value != want {
			return fmt.Errorf("no pod of %s has the value %q", namespace, want)
		}
		return nil
	})
	c.Await(namespace, Runs("1.0.0"), UpToDate)
}

func TestValuesComeFromTheNamespaceAndArriveAsTyped(t *testing.T) {
	c := parallel(t, "fromnamespace")
	c.Publish("1.0.0", Workload{Container: `env: [{name: ACCOUNT, value: "${ACCOUNT}"}]`}.String())
	c.Channel("stable", "1.0.0")
	c.SetClass("valuesFromNamespace: [{name: ACCOUNT, annotation: example.com/account}]")
	a, b := c.Tenant("a", ""), c.Tenant("b", "")
	annotate(c, NamespaceNamed(b), "example.com/account", "other")
	c.Await(a, Stalled(api.ReasonRenderFailed, "the Namespace's annotation example.com/account"))
	awaitVariable(c, b, "other")
	pod := c.Pod(b)

	for _, value := range []string{"arn:aws:iam::1:role/a", "it\u0092s \u0085 \u2028 \u007f\ufeff ${NAMESPACE}"} {
		annotate(c, NamespaceNamed(a), "example.com/account", fmt.Sprintf("%+q", value))
		awaitVariable(c, a, value)
	}
	c.StillRuns(b, pod)
}

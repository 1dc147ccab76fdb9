package integration_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/process"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// These tests are about an operator that cannot do its work, and must say why.

// runOwnOperator replaces the operator, for the rest of the test, by one with a log of its own,
// because the shared log must show none of the faults that these tests cause.
func runOwnOperator(c *Case, kubeconfig string) (probes string) {
	c.T.Helper()
	binary, err := testcluster.BuildOperator(c.T.Context())
	c.Must(err)
	ports, err := process.FreePorts(1)
	c.Must(err)
	probes = fmt.Sprint("127.0.0.1:", ports[0])
	c.KillOperator()
	operator, err := testcluster.StartProcess(filepath.Join(c.Dir, c.Name+".log"), binary,
		"--kubeconfig", kubeconfig, "--channels", c.Channels, "--metrics-bind-address", "0",
		"--health-probe-bind-address", probes, "--leader-elect=false")
	c.T.Cleanup(func() {
		if operator != nil {
			operator.Kill()
		}
		c.Must(c.StartOperator(context.Background()))
	})
	c.Must(err)
	return probes
}

func awaitReadyz(c *Case, probes string, want int, words string) {
	c.T.Helper()
	c.Eventually(func() error {
		response, err := http.Get("http://" + probes + "/readyz/watches")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != want || !strings.Contains(string(body), words) {
			return fmt.Errorf("readyz answers %d: %s", response.StatusCode, body)
		}
		return nil
	})
}

func TestMissingRightsAreNamed(t *testing.T) {
	c := world.Case(t, "forbidden")
	a, thing := holding(c, "")
	c.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: CLASS, namespace: default}}")
	grant := func(groups string) {
		c.Apply(`{apiVersion: ` + rbac + `, kind: ClusterRole, metadata: {name: CLASS-operator},
  rules: [{apiGroups: [` + groups + `], resources: ["*"], verbs: ["*"]}]}`)
	}
	const builtIn = `"", apps, batch, events.k8s.io, apiextensions.k8s.io, admissionregistration.k8s.io, ` +
		`autoscaling, rbac.authorization.k8s.io`
	grant(builtIn)
	c.Apply(`{apiVersion: ` + rbac + `, kind: ClusterRoleBinding, metadata: {name: CLASS-operator},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS-operator},
  subjects: [{kind: ServiceAccount, name: CLASS, namespace: default}]}`)
	kubeconfig, err := c.ServiceAccountKubeconfig(t.Context(), "default", c.Name)
	c.Must(err)
	probes := runOwnOperator(c, kubeconfig)
	awaitReadyz(c, probes, http.StatusInternalServerError, "ControllerClasses")

	grant(builtIn + ", stagger.dev")
	awaitReadyz(c, probes, http.StatusOK, "")
	c.Delete(c.ContextIn(a))
	c.Await(a, Stalled(api.ReasonDrainBlocked, "things.forbidden.example.com", "list"))
	grant(`"*"`)
	c.Await(a, draining)
	c.Patch(thing, "metadata: {finalizers: null}")
	awaitNothingLeft(c, a)
}

func TestAPassThatFindsNoEndSaysSo(t *testing.T) {
	c := world.Case(t, "endless")
	runOwnOperator(c, c.OperatorKubeconfig)
	const probe = `{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: probe}]}}}}`
	var undoes atomic.Bool
	a := running(c, "")
	admit(c, c.Pod(a).Namespace, "deployments", probe, func(context.Context, admission.Request) admission.Response {
		if !undoes.Load() {
			return admission.Allowed("")
		}
		return admission.Patched("", webhook.JSONPatchOp{Operation: "replace", Path: "/spec/replicas", Value: 1})
	})
	undoes.Store(true)
	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Is(api.ConditionReconciling, true, api.ReasonRetrying, "no end after", "admission webhook"))
	undoes.Store(false)
	c.Await(a, Runs("1.1.0"))
}

package integration_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/stagger-operator/stagger/tests/harness/process"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// These tests run the program with its own defaults, some of which the harness otherwise turns off.

// withoutSharedOperator stops the operator of the other tests until this one ends.
func withoutSharedOperator(c *Case) {
	c.KillOperator()
	c.T.Cleanup(func() { c.Must(c.StartOperator(context.Background())) })
}

// runWithDefaults passes only the flags that say where things are.
func runWithDefaults(c *Case, kubeconfig, metricsAddress string) *testcluster.Process {
	c.T.Helper()
	binary, err := testcluster.BuildOperator(c.T.Context())
	c.Must(err)
	operator, err := testcluster.StartProcess(filepath.Join(c.T.TempDir(), "operator.log"), binary,
		"--kubeconfig", kubeconfig, "--channels", c.Channels, "--metrics-bind-address", metricsAddress,
		"--health-probe-bind-address", "0")
	c.Must(err)
	// One that is stopped gives its lease back, so the next test need not wait for it.
	c.T.Cleanup(func() { _ = operator.Stop() })
	return operator
}

func TestASecondProcessStandsByByDefault(t *testing.T) {
	c := world.Case(t, "standby")
	withoutSharedOperator(c)
	// The leader has another account, so that the recorded requests are the second process's alone.
	c.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: CLASS, namespace: default}}`)
	c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: CLASS-leader},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stagger-operator},
  subjects: [{kind: ServiceAccount, name: CLASS, namespace: default}]}`)
	kubeconfig, err := c.ServiceAccountKubeconfig(t.Context(), "default", c.Name)
	c.Must(err)
	leader := runWithDefaults(c, kubeconfig, "0")
	c.Release("1.0.0")
	c.SetClass("")
	namespace := c.Tenant("a", "")
	c.Await(namespace, Runs("1.0.0"))
	lease := &coordinationv1.Lease{}
	lease.Namespace, lease.Name = testcluster.OperatorNamespace, "stagger-operator"
	c.Must(c.Get(lease))

	requests := func() []testcluster.Request {
		all, err := c.Requests(testcluster.OperatorUser)
		c.Must(err)
		return all
	}
	awaitLookAtLease := func() {
		seen := len(requests())
		c.Eventually(func() error {
			for _, request := range requests()[seen:] {
				if request.Resource == "leases" {
					return nil
				}
			}
			return errors.New("the second process has not asked for the lease")
		})
	}
	before := len(requests())
	runWithDefaults(c, c.OperatorKubeconfig, "0")
	awaitLookAtLease()
	c.SetContext(namespace, "paused: true")
	c.Await(namespace, Paused)
	awaitLookAtLease()
	for _, request := range requests()[before:] {
		if request.IsWrite() || request.Group == "stagger.dev" {
			t.Errorf("the second process asked: %s", request)
		}
	}

	c.Must(leader.Stop())
	c.SetContext(namespace, "paused: false")
	c.Await(namespace, Runs("1.0.0"))
}

func TestTheMetricsAreClosedByDefault(t *testing.T) {
	c := world.Case(t, "closed-metrics")
	withoutSharedOperator(c)
	ports, err := process.FreePorts(1)
	c.Must(err)
	address := fmt.Sprint("127.0.0.1:", ports[0])
	runWithDefaults(c, c.OperatorKubeconfig, address)
	anybody := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for scheme, want := range map[string]int{"http": http.StatusBadRequest, "https": http.StatusUnauthorized} {
		c.Eventually(func() error {
			response, err := anybody.Get(scheme + "://" + address + "/metrics")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != want {
				return fmt.Errorf("over %s the answer is %s", scheme, response.Status)
			}
			return nil
		})
	}
}

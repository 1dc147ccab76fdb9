// Package integration_test runs the operator's program against a real control plane, under the
// RBAC that it ships with. Tests that restart it or count its requests do not run in parallel.
package integration_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

var world *scenario.World

func TestMain(m *testing.M) {
	os.Exit(scenario.Main(m, func(w *scenario.World) error {
		world = w
		return w.StartOperator(context.Background())
	}))
}

func parallel(t *testing.T, name string) *scenario.Case {
	t.Parallel()
	return world.Case(t, name)
}

// oneNamespace is the spec of a class whose copies and shared objects are all in one namespace.
const oneNamespace = "controllerNamespace: stagger-CLASS"

// sharedNamespace is the spec of a class whose objects with fixed names are all shared.
const sharedNamespace = "sharedNamespace: stagger-CLASS"

// running sets up a class with two versions, and one tenant that runs the older.
func running(c *scenario.Case, classSpec string) string {
	c.T.Helper()
	c.Release("1.0.0", "1.1.0")
	c.SetClass(classSpec)
	namespace := c.Tenant("a", "version: 1.0.0")
	c.Await(namespace, scenario.Runs("1.0.0"))
	return namespace
}

func deploymentOf(c *scenario.Case, namespace string) *appsv1.Deployment {
	c.T.Helper()
	var list appsv1.DeploymentList
	c.Must(c.Client.List(c.T.Context(), &list, c.Labels(namespace)))
	if len(list.Items) != 1 {
		c.T.Fatalf("%s has %d Deployments, want 1", namespace, len(list.Items))
	}
	return &list.Items[0]
}

// applied lists what carries a namespace's labels, among the kinds that these tests apply.
func applied(c *scenario.Case, namespace string) (names []string) {
	c.T.Helper()
	for _, kind := range [][2]string{
		{"apps/v1", "Deployment"},
		{"apps/v1", "StatefulSet"},
		{"v1", "Pod"},
		{"v1", "ServiceAccount"},
		{"v1", "Service"},
		{"v1", "ConfigMap"},
		{"rbac.authorization.k8s.io/v1", "Role"},
		{"rbac.authorization.k8s.io/v1", "RoleBinding"},
		{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding"},
	} {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(kind[0])
		list.SetKind(kind[1] + "List")
		c.Must(c.Client.List(c.T.Context(), list, c.Labels(namespace)))
		for _, object := range list.Items {
			names = append(names, kind[1]+" "+object.GetName())
		}
	}
	return names
}

func awaitNothingLeft(c *scenario.Case, namespace string) {
	c.T.Helper()
	c.AwaitGone(c.ContextIn(namespace))
	c.AwaitGone(c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+namespace))
	c.Eventually(func() error {
		if left := applied(c, namespace); len(left) > 0 {
			return fmt.Errorf("left behind: %v", left)
		}
		return nil
	})
}

// awaitField waits until a field of an object prints as want. A missing one prints as <nil>.
func awaitField(c *scenario.Case, object *unstructured.Unstructured, want string, path ...string) {
	c.T.Helper()
	c.Eventually(func() error {
		if err := c.Get(object); err != nil {
			return err
		}
		if value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...); fmt.Sprint(value) != want {
			return fmt.Errorf("%s has %v = %v, want %s", object.GetName(), path, value, want)
		}
		return nil
	})
}

func ranVersions(c *scenario.Case, namespace string, want ...string) {
	c.T.Helper()
	c.Eventually(func() error {
		if got := c.Observer.Versions(c.Name, namespace); !slices.Equal(got, want) {
			return fmt.Errorf("%s has had pods of %v, want %v", namespace, got, want)
		}
		return nil
	})
}

func annotate(c *scenario.Case, object client.Object, key, value string) {
	c.T.Helper()
	c.Patch(object, fmt.Sprintf("metadata: {annotations: {%s: %s}}", key, value))
}

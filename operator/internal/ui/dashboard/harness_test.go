package dashboard

import (
	"context"
	"os"
	"testing"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

var world *scenario.World

func TestMain(m *testing.M) {
	code := scenario.Main(m, func(w *scenario.World) error {
		world = w
		return w.StartOperator(context.Background())
	})
	stopBrowser()
	os.Exit(code)
}

func parallel(t *testing.T, name string) *scenario.Case {
	t.Parallel()
	return world.Case(t, name)
}

// fleet sets the class, and waits until a Context in each of the namespaces runs 1.0.0.
func fleet(c *scenario.Case, class string, names ...string) (namespaces []string) {
	c.T.Helper()
	c.Release("1.0.0")
	c.SetClass(class)
	for _, name := range names {
		namespaces = append(namespaces, c.Tenant(name, ""))
	}
	for _, namespace := range namespaces {
		c.Await(namespace, scenario.Runs("1.0.0"))
	}
	return namespaces
}

// annotation reads one afresh.
func annotation(c *scenario.Case, object client.Object, key string) string {
	c.T.Helper()
	c.Must(c.Get(object))
	return object.GetAnnotations()[key]
}

// listen gives a dashboard that reaches the cluster with config, and does not serve yet.
func listen(c *scenario.Case, config *rest.Config, options Options) *Server {
	c.T.Helper()
	var err error
	options.Client, err = client.NewWithWatch(config, client.Options{Scheme: world.Client.Scheme()})
	c.Must(err)
	options.Pods, err = corev1client.NewForConfig(config)
	c.Must(err)
	server, err := Listen(c.T.Context(), options)
	c.Must(err)
	return server
}

// run serves until the test ends.
func run(c *scenario.Case, server *Server) *Server {
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(c.T.Context()) }()
	c.T.Cleanup(func() { c.Must(<-ended) })
	return server
}

// serve runs a dashboard as a user in some groups.
func serve(c *scenario.Case, options Options, user string, groups ...string) *Server {
	c.T.Helper()
	config := rest.CopyConfig(world.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return run(c, listen(c, config, options))
}

func serveAdmin(c *scenario.Case, options Options) *Server {
	return serve(c, options, "kim", "system:masters")
}

// serveTenant runs a dashboard as alice, who has only the edit role in the namespaces.
func serveTenant(c *scenario.Case, namespaces ...string) *Server {
	c.T.Helper()
	for _, namespace := range namespaces {
		grantEdit(c, namespace)
	}
	return serve(c, Options{Namespaces: namespaces}, "alice-"+c.Name)
}

func grantEdit(c *scenario.Case, namespace string) {
	c.T.Helper()
	c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
  metadata: {name: edit, namespace: ` + namespace + `},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit},
  subjects: [{kind: User, name: alice-` + c.Name + `}]}`)
	c.Eventually(func() error {
		_, err := c.Kubectl(c.T.Context(), "", "auth", "can-i", "list", "contexts.stagger.dev",
			"-n", namespace, "--as=alice-"+c.Name)
		return err
	})
}

func only(namespaces ...string) Options { return Options{Namespaces: namespaces, OnlyNamespaces: true} }

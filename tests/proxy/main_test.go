// Package proxy_test runs the real stagger-proxy in front of a real API server.
package proxy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/stagger-operator/stagger/tests/harness/kubeconfig"
	"github.com/stagger-operator/stagger/tests/harness/sidecar"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const patience = time.Minute

var (
	cluster *testcluster.Cluster
	admin   kubernetes.Interface
	binary  string
	serial  atomic.Int64

	reads = []string{"get", "list", "watch"}
)

func TestMain(m *testing.M) {
	// The informers complain of every fault that a test causes.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	var err error
	binary, err = testcluster.Build(context.Background(), sidecar.Package)
	if err != nil {
		log.Fatal(err)
	}
	cluster, err = testcluster.Start(context.Background(), testcluster.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Stop()
	admin = kubernetes.NewForConfigOrDie(cluster.Config)
	m.Run()
}

// tenant is a controller's ServiceAccount with rights in the namespaces a and b, and none in the namespace c.
type tenant struct {
	*testing.T
	a, b, c     string
	user, token string

	proxy  *sidecar.Proxy
	config *rest.Config
	client kubernetes.Interface
	http   *http.Client
}

// newTenant starts no proxy.
func newTenant(t *testing.T) *tenant {
	t.Helper()
	prefix := fmt.Sprint("t", serial.Add(1))
	x := &tenant{T: t, a: prefix + "-a", b: prefix + "-b", c: prefix + "-c"}
	for _, name := range []string{x.a, x.b, x.c} {
		_, err := admin.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: named(name)}, create)
		x.check(err)
	}
	_, err := admin.CoreV1().ServiceAccounts(x.a).Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: named("controller")}, create)
	x.check(err)
	x.user = "system:serviceaccount:" + x.a + ":controller"
	x.token, err = kubeconfig.Token(t.Context(), admin, x.a, "controller", nil)
	x.check(err)
	x.grant("", rule("", "namespaces", reads, x.a, x.b))
	for _, namespace := range []string{x.a, x.b} {
		x.grant(namespace, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps", "events"},
			Verbs: []string{"get", "list", "watch", "create", "update", "delete"}})
	}
	return x
}

// parallel returns a tenant whose proxy runs, and who holds the cluster rules.
func parallel(t *testing.T, clusterRules ...rbacv1.PolicyRule) *tenant {
	t.Helper()
	t.Parallel()
	x := newTenant(t)
	for _, r := range clusterRules {
		x.grant("", r)
	}
	encoded, err := json.Marshal(clusterRules)
	x.check(err)
	x.start(cluster.Config, "--cluster-rules="+string(encoded))
	return x
}

func (x *tenant) start(server *rest.Config, args ...string) {
	x.Helper()
	var err error
	x.proxy, err = sidecar.Start(x.Context(), binary, x.TempDir(), server,
		append([]string{"--namespaces=" + x.b + "," + x.a}, args...)...)
	x.check(err)
	proxy := x.proxy
	x.Cleanup(func() {
		proxy.Kill()
		if x.Failed() {
			x.Log("the proxy's log:\n" + proxy.LogTail())
		}
	})
	x.connect()
}

// restart also replaces the clients, which may not have noticed yet that their connection is gone.
func (x *tenant) restart() {
	x.Helper()
	x.check(x.proxy.Restart(x.Context()))
	x.connect()
}

func (x *tenant) connect() {
	x.Helper()
	x.config = x.proxy.Config(x.token)
	// client-go shares no connection among configs that set this.
	x.config.Proxy = http.ProxyURL(nil)
	var err error
	x.http, err = rest.HTTPClientFor(x.config)
	x.check(err)
	x.client = kubernetes.NewForConfigOrDie(x.config)
}

func rule(group, resource string, verbs []string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs,
		ResourceNames: names}
}

// grant gives a right in a namespace, or without one in the whole cluster, and waits until it is in force.
func (x *tenant) grant(namespace string, r rbacv1.PolicyRule) {
	x.Helper()
	x.grantTo(x.user, namespace, r)
}

func (x *tenant) grantTo(user, namespace string, r rbacv1.PolicyRule) {
	x.Helper()
	name := named(fmt.Sprint("right-", serial.Add(1)))
	rbac := admin.RbacV1()
	_, err := rbac.ClusterRoles().Create(x.Context(),
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{r}}, create)
	x.check(err)
	role := rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	if namespace == "" {
		_, err = rbac.ClusterRoleBindings().Create(x.Context(),
			&rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: role, Subjects: subjects}, create)
	} else {
		_, err = rbac.RoleBindings(namespace).Create(x.Context(),
			&rbacv1.RoleBinding{ObjectMeta: name, RoleRef: role, Subjects: subjects}, create)
	}
	x.check(err)

	spec := authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: r.Verbs[0], Group: r.APIGroups[0], Resource: r.Resources[0],
	}}
	if len(r.ResourceNames) > 0 {
		spec.ResourceAttributes.Name = r.ResourceNames[0]
	}
	x.eventually("the right is in force", func() bool {
		review, err := admin.AuthorizationV1().SubjectAccessReviews().Create(x.Context(),
			&authorizationv1.SubjectAccessReview{Spec: spec}, create)
		x.check(err)
		return review.Status.Allowed
	})
}

var create = metav1.CreateOptions{}

// ours selects what the tests make, and leaves out the ConfigMap that Kubernetes puts in every namespace.
const ours = "test"

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{ours: name}}
}

// put creates a ConfigMap with size bytes of data, and returns its version.
func (x *tenant) put(namespace, name string, size int) string {
	x.Helper()
	made, err := admin.CoreV1().ConfigMaps(namespace).Create(x.Context(), &corev1.ConfigMap{ObjectMeta: named(name),
		Data: map[string]string{"data": strings.Repeat(`}"\x`, size/4)}}, create)
	x.check(err)
	return made.ResourceVersion
}

func (x *tenant) kubectl(stdin, command string) {
	x.Helper()
	_, err := cluster.Kubectl(x.Context(), stdin, strings.Fields(command)...)
	x.check(err)
}

func (x *tenant) check(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func (x *tenant) eventually(what string, done func() bool) {
	x.Helper()
	err := wait.PollUntilContextTimeout(x.Context(), 5*time.Millisecond, patience, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		x.Fatalf("waiting until %s: %v", what, err)
	}
}

func (x *tenant) expect(what string, got []string, want ...string) {
	x.Helper()
	if !slices.Equal(got, want) {
		x.Errorf("%s: got %q, want %q", what, got, want)
	}
}

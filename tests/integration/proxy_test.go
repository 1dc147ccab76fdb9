package integration_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// clusterWide is a package whose copy is bound to a role over the whole cluster. Its proxy logs some refusals.
func clusterWide(refused ...string) string {
	var log string
	for _, resource := range refused {
		log += fmt.Sprintf(`{"msg":"Refused","request":{"verb":"list","resource":%q,"namespace":"${NAMESPACE}"}}`+"\n",
			resource)
	}
	return Workload{
		Annotations: fmt.Sprintf("%s: %q", standin.Log, log),
		PodSpec:     OwnAccount,
		Container: `securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]},
  seccompProfile: {type: RuntimeDefault}}`,
	}.String() + `
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: "controller-${INSTANCE}"}}
---
{apiVersion: ` + rbac + `, kind: ClusterRole, metadata: {name: CLASS},
 rules: [{apiGroups: [""], resources: [configmaps, nodes, persistentvolumes], verbs: [list]}]}
---
{apiVersion: ` + rbac + `, kind: ClusterRoleBinding, metadata: {name: CLASS},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS},
 subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]}`
}

func TestAClusterWideControllerGetsTheProxyAndOnlyItsTenantsRights(t *testing.T) {
	c := parallel(t, "proxied")
	c.Publish("1.0.0", clusterWide())
	c.Channel("stable", "1.0.0")
	c.SetClass(`{namespaceLabels: {pod-security.kubernetes.io/enforce: restricted},
  clusterRules: [{apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list]}]}`)
	a, b := c.Tenant("a", ""), c.Tenant("b", "")
	c.Await(a, Runs("1.0.0"))
	c.Await(b, Runs("1.0.0"))
	pod := c.Pod(a)
	if proxy := pod.Spec.InitContainers[0]; proxy.Image != ProxyImage || len(proxy.VolumeMounts) != 2 {
		t.Errorf("the proxy has another image, or Kubernetes has given it a token: %+v", proxy)
	}
	c.Eventually(func() error {
		got := fmt.Sprint(mayList(c, a, a, "", "configmaps"), mayList(c, a, pod.Namespace, "", "configmaps"),
			mayList(c, a, "", "", "nodes"), mayList(c, a, "", "certificates.k8s.io", "certificatesigningrequests"))
		if strings.Contains(got, "false") {
			return fmt.Errorf("its rights are %s", got)
		}
		return nil
	})
	if mayList(c, a, b, "", "configmaps") || mayList(c, a, "", "", "configmaps") ||
		mayList(c, a, "", "", "persistentvolumes") || mayList(c, a, "", "", "namespaces") {
		t.Error("the controller reaches beyond its two namespaces")
	}

	c.Delete(c.ContextIn(a))
	awaitNothingLeft(c, a)
	var roles rbacv1.ClusterRoleList
	c.Must(c.Client.List(t.Context(), &roles, c.Labels(a)))
	if len(roles.Items) > 0 {
		t.Errorf("the ClusterRole %s is left", roles.Items[0].Name)
	}
}

func TestClusterRulesMayNameNoNamespacedKindOfTheCluster(t *testing.T) {
	c := parallel(t, "rule-scope")
	c.Apply(ThingCRD(""))
	c.Release("1.0.0")
	c.SetClass("clusterRules: [{apiGroups: [CLASS.example.com], resources: [things], verbs: [list]}]")
	c.AwaitClass(Stalled(api.ReasonInvalidClass, "things.rule-scope.example.com are namespaced"))
}

func TestANewRefusalKeepsAVersionAtTheCanary(t *testing.T) {
	c := parallel(t, "refusals")
	c.Publish("1.0.0", clusterWide("events"))
	c.Publish("1.1.0", clusterWide("events"))
	c.Publish("1.2.0", clusterWide("events", "secrets"))
	c.Channel("stable", "1.0.0")
	c.SetClass("rollout: {progressDeadline: 20s, waves: [{name: canary, namespaces: [CLASS-a], soak: 1s}]}")
	a, b := c.Tenant("a", ""), c.Tenant("b", "")
	c.Await(a, Runs("1.0.0"))
	c.Await(b, Runs("1.0.0"))
	c.Retry(b)
	want := []api.Refusal{{
		Request: "list events in the namespace " + b, Rule: `{apiGroups: [""], resources: ["events"], verbs: ["list"]}`,
	}}
	if got := c.Await(b).Status.Refusals; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(b, Runs("1.1.0"))

	c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
	c.Eventually(func() error {
		rollouts := c.AwaitClass().Status.Rollouts
		if !slices.ContainsFunc(rollouts, func(r api.RolloutStatus) bool {
			rest := r.Waves[1]
			return rest.NeedsApproval && strings.Contains(rest.WaitingFor, "list secrets in the namespace "+a)
		}) {
			return fmt.Errorf("the rollouts are %+v", rollouts)
		}
		return nil
	})
	ranVersions(c, b, "1.0.0", "1.1.0")
}

func TestUpgradingTheOperatorLeavesTheProxyAsItIs(t *testing.T) {
	c := world.Case(t, "proxy-image")
	restart := func(image string) {
		world.KillOperator()
		c.Must(world.StartOperator(context.Background(), "--proxy-image="+image))
	}
	t.Cleanup(func() { restart(ProxyImage) })
	c.Publish("1.0.0", clusterWide())
	c.Publish("1.1.0", clusterWide())
	c.Channel("stable", "1.0.0", "1.1.0")
	restart("")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Stalled(api.ReasonRenderFailed, "--proxy-image"))
	restart(ProxyImage)
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)

	const newer = "registry.test/stagger-proxy:2"
	restart(newer)
	c.Sync(a)
	stored := c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+a)
	c.Delete(stored)
	c.AwaitExists(stored)
	c.Sync(a)
	c.Await(a, Runs("1.0.0"))
	c.StillRuns(a, pod)

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	if got := c.Pod(a).Spec.InitContainers[0].Image; got != newer {
		t.Errorf("the next version has the image %s", got)
	}
}

func TestByDefaultFullAccessStopsShortOfTheNamespaceItself(t *testing.T) {
	c := parallel(t, "full-access")
	c.Publish("1.0.0", ThingCRD(""), strings.Replace(clusterWide(), "kind: ClusterRole, name: CLASS}",
		"kind: ClusterRole, name: cluster-admin}", 1))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	controller := asCopy(c, a)
	awaitAllowed := func(want map[string]bool) {
		t.Helper()
		c.Eventually(func() error {
			for request, allowed := range want {
				words := strings.Split(request, " ")
				review := &authorizationv1.SelfSubjectAccessReview{}
				review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
					Namespace: a, Verb: words[0], Resource: words[1], Group: words[2], Name: a,
				}
				c.Must(controller.Create(t.Context(), review))
				if review.Status.Allowed != allowed {
					return fmt.Errorf("%s: allowed is %t", request, review.Status.Allowed)
				}
			}
			return nil
		})
	}
	awaitAllowed(map[string]bool{
		"patch deployments apps": true, "patch things full-access.example.com": true, "list others other.io": true,
		"patch namespaces ": false, "delete resourcequotas ": false, "escalate roles rbac.authorization.k8s.io": false,
	})
	c.SetClass("clusterRights: Proxy")
	awaitAllowed(map[string]bool{"patch namespaces ": true, "patch others other.io": true})
}

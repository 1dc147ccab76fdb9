package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// boundToSharedRole is a copy whose account holds the case's shared role in the tenant's namespace.
var boundToSharedRole = Workload{PodSpec: OwnAccount}.String() + `
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: "controller-${INSTANCE}"}}
---
{apiVersion: ` + rbac + `, kind: RoleBinding, metadata: {name: CLASS, namespace: "${NAMESPACE}"},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS},
 subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]}`

// asCopy gives a client with the rights of a tenant's controller.
func asCopy(c *Case, namespace string) client.Client {
	c.T.Helper()
	workload, config := deploymentOf(c, namespace), *c.Config
	config.Impersonate.UserName = "system:serviceaccount:" + workload.Namespace + ":" +
		workload.Spec.Template.Spec.ServiceAccountName
	impersonating, err := client.New(&config, client.Options{})
	c.Must(err)
	return impersonating
}

func awaitRightsOnPods(c *Case, namespace string, want ...string) {
	c.T.Helper()
	controller := asCopy(c, namespace)
	c.Eventually(func() error {
		var held []string
		for _, verb := range []string{"get", "list", "watch"} {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: verb, Resource: "pods",
			}
			c.Must(controller.Create(c.T.Context(), review))
			if review.Status.Allowed {
				held = append(held, verb)
			}
		}
		if !slices.Equal(held, want) {
			return fmt.Errorf("the controller of %s may %v, want %v", namespace, held, want)
		}
		return nil
	})
}

func awaitClusterRoles(c *Case, want int) {
	c.T.Helper()
	c.Eventually(func() error {
		var roles rbacv1.ClusterRoleList
		c.Must(c.Client.List(c.T.Context(), &roles, client.MatchingLabels{api.ClassLabel: c.Name}))
		if len(roles.Items) != want {
			return fmt.Errorf("the class has %d ClusterRoles, want %d", len(roles.Items), want)
		}
		return nil
	})
}

func bindingOf(c *Case, namespace string) *rbacv1.RoleBinding {
	c.T.Helper()
	binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: c.Name}}
	c.Must(c.Get(binding))
	return binding
}

func TestACopyHoldsExactlyTheRightsOfItsRevision(t *testing.T) {
	c := parallel(t, "ownroles")
	for version, verb := range map[string]string{"1.0.0": "get", "1.1.0": `"${VERB}"`, "1.2.0": `"${VERB}"`} {
		c.Publish(version, boundToSharedRole, sharedRole(verb))
	}
	c.Channel("stable", "1.0.0")
	c.SetClass("values: {VERB: list}")
	a, b := c.Tenant("a", ""), c.Tenant("b", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	c.Await(b, Runs("1.0.0"))

	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(a, Runs("1.1.0"))
	awaitVerbs(c, "get", "list")
	awaitRightsOnPods(c, a, "list")
	awaitRightsOnPods(c, b, "get")

	before := bindingOf(c, a)
	c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
	c.Await(a, Runs("1.2.0"))
	if bindingOf(c, a).UID != before.UID {
		t.Error("the binding was replaced although the rules are the same")
	}

	pod := c.Pod(b)
	c.SetClass("values: {VERB: watch}")
	awaitRightsOnPods(c, a, "watch")
	awaitClusterRoles(c, 3)
	c.StillRuns(b, pod)

	// A record that is rebuilt finds the revision by its binding too.
	c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+b))
	c.AwaitExists(c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+b))
	c.Await(b, Runs("1.0.0"), UpToDate)
	c.StillRuns(b, pod)
	awaitRightsOnPods(c, b, "get")

	c.Delete(c.ContextIn(b))
	awaitClusterRoles(c, 2)
	c.Delete(c.ContextIn(a))
	c.Delete(c.Class())
	awaitClusterRoles(c, 0)
}

func TestACopyThatAnEarlierReleaseHasBoundMovesAtItsNextSwap(t *testing.T) {
	c := parallel(t, "earlierroles")
	c.Publish("1.0.0", boundToSharedRole, sharedRole("get"))
	c.Publish("1.1.0", boundToSharedRole, sharedRole("get"))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)

	// An earlier release would have left the binding like this, and a record without any own roles.
	annotate(c, c.ContextIn(a), api.SuspendAnnotation, `"true"`)
	c.Await(a, Is(api.ConditionSuspended, true, ""))
	binding := bindingOf(c, a)
	c.Patch(binding.DeepCopy(), "metadata: {finalizers: null}")
	c.Delete(binding)
	earlier := c.Object(`{apiVersion: ` + rbac + `, kind: RoleBinding, metadata: {name: CLASS, namespace: ` + a + `},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS},
  subjects: [{kind: ServiceAccount, name: ` + binding.Subjects[0].Name + `,
    namespace: ` + binding.Subjects[0].Namespace + `}]}`)
	earlier.SetLabels(binding.Labels)
	earlier.SetFinalizers(binding.Finalizers)
	c.Must(c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(earlier),
		client.FieldOwner("stagger")))
	stored := c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+a)
	c.Delete(stored)
	c.AwaitExists(stored)
	annotate(c, c.ContextIn(a), api.SuspendAnnotation, "null")
	c.Await(a, Runs("1.0.0"), UpToDate)

	c.SetClass("values: {UNUSED: anything}")
	settings := c.AwaitClass(Ready, UpToDate).Status.Settings
	c.Eventually(func() error {
		if good := c.Await(a).Status.LastKnownGood; good == nil || good.Settings != settings {
			return fmt.Errorf("the last known good revision is %+v", good)
		}
		return nil
	})
	c.StillRuns(a, pod)
	if bindingOf(c, a).UID != earlier.GetUID() {
		t.Error("the binding was replaced without a swap")
	}

	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(a, Runs("1.1.0"))
	if name := bindingOf(c, a).RoleRef.Name; name != binding.RoleRef.Name {
		t.Errorf("after a swap the copy is bound to %s, want %s", name, binding.RoleRef.Name)
	}
}

func TestACopyCanStillBindASharedRoleByItsOriginalName(t *testing.T) {
	c := parallel(t, "delegates")
	for version, verb := range map[string]string{"1.0.0": "get", "1.1.0": "list"} {
		c.Publish(version, boundToSharedRole, strings.Replace(sharedRole(verb), "rules: [",
			"rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create]}, ", 1))
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	awaitVerbs(c, "create", "get", "list")
	awaitRightsOnPods(c, a, "get")
	bind := func(role string) error {
		return asCopy(c, a).Create(t.Context(), c.Object(`{apiVersion: `+rbac+`, kind: RoleBinding,
  metadata: {name: operand, namespace: `+a+`}, subjects: [{kind: ServiceAccount, name: default}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: `+role+`}}`), client.DryRunAll)
	}
	c.Must(bind(c.Name))
	if err := bind("view"); !apierrors.IsForbidden(err) {
		t.Errorf("binding a role that the copy does not hold gave %v", err)
	}
}

package integration_test

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestDeletionsAreRefusedWhileAClassExists(t *testing.T) {
	// It has a cluster of its own, because it needs to have the only class.
	t.Parallel()
	own, err := Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Stop)
	c := own.Case(t, "guarded")
	c.Must(c.StartOperator(t.Context()))
	crdNamed := func(name string) client.Object {
		return c.Named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name)
	}
	// The version is refused for a conflict, so the class has not even come to use the CRD.
	c.Apply(ThingCRD(""))
	taken := c.Apply(sharedRole("list"))
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""), sharedRole("get"))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	c.AwaitClass(Stalled(api.ReasonConflict))
	things, contexts, records := crdOf(c), crdNamed("contexts.stagger.dev"), NamespaceNamed("stagger-system")
	c.AwaitProtected(things,
		"kubectl annotate customresourcedefinition things.guarded.example.com stagger.dev/allow-deletion=true")
	c.AwaitProtected(contexts, "while any ControllerClass exists")
	c.AwaitProtected(records, "kubectl annotate namespace stagger-system stagger.dev/allow-deletion=true")

	c.Delete(taken)
	c.AwaitClass(Ready)
	err = c.Client.DeleteAllOf(t.Context(), &apiextensionsv1.CustomResourceDefinition{},
		client.MatchingFields{"metadata.name": things.GetName()})
	if !strings.Contains(fmt.Sprint(err), "while ControllerClass guarded exists") {
		t.Errorf("deleting the collection gives %v", err)
	}
	c.AwaitProtected(c.Apply(strings.ReplaceAll(ThingCRD(""), "CLASS", "unrelated")), "")

	policy := c.Named("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", "stagger-deletion-protection")
	binding := c.Named("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", policy.GetName())
	c.Delete(policy)
	c.Patch(binding, "spec: {validationActions: [Audit]}")
	c.AwaitExists(policy)
	awaitField(c, binding, "[Deny]", "spec", "validationActions")
	c.AwaitProtected(things, "guarded")
	c.AllowDeletion(things)

	// An uninstall may follow at once, so the policy must go before the class does.
	c.Delete(c.Class())
	c.AwaitGone(c.Class())
	if c.Get(policy) == nil || c.Get(binding) == nil {
		t.Error("the policy has outlasted the last class")
	}
	c.AwaitProtected(contexts, "")
	c.AwaitProtected(records, "")
}

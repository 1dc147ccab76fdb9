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

// awaitProtected waits until a dry run of the deletion is refused with the words or, without any, is accepted.
func awaitProtected(c *Case, object client.Object, words string) {
	c.T.Helper()
	c.Eventually(func() error {
		if err := c.Client.Delete(c.T.Context(), object, client.DryRunAll); (err == nil) != (words == "") || !strings.Contains(fmt.Sprint(err), words) {
			return fmt.Errorf("deleting %s gives %s, want %q", object.GetName(), fmt.Sprint(err), words)
		}
		return nil
	})
}

// allowDeletion does what the refusal says.
func allowDeletion(c *Case, object client.Object) {
	c.T.Helper()
	annotate(c, object, api.AllowDeletionAnnotation, `"true"`)
	awaitProtected(c, object, "")
}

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
	awaitProtected(c, things, "kubectl annotate customresourcedefinition things.guarded.example.com stagger.dev/allow-deletion=true")
	awaitProtected(c, contexts, "while any ControllerClass exists")
	awaitProtected(c, records, "kubectl annotate namespace stagger-system stagger.dev/allow-deletion=true")

	c.Delete(taken)
	c.AwaitClass(Ready)
	err = c.Client.DeleteAllOf(t.Context(), &apiextensionsv1.CustomResourceDefinition{}, client.MatchingFields{"metadata.name": things.GetName()})
	if !strings.Contains(fmt.Sprint(err), "while ControllerClass guarded exists") {
		t.Errorf("deleting the collection gives %v", err)
	}
	awaitProtected(c, c.Apply(strings.ReplaceAll(ThingCRD(""), "CLASS", "unrelated")), "")

	policy := c.Named("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", "stagger-deletion-protection")
	binding := c.Named("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", policy.GetName())
	c.Delete(policy)
	c.Patch(binding, "spec: {validationActions: [Audit]}")
	c.AwaitExists(policy)
	awaitField(c, binding, "[Deny]", "spec", "validationActions")
	awaitProtected(c, things, "guarded")
	allowDeletion(c, things)

	// An uninstall may follow at once, so the policy must go before the class does.
	c.Delete(c.Class())
	c.AwaitGone(c.Class())
	if c.Get(policy) == nil || c.Get(binding) == nil {
		t.Error("the policy has outlasted the last class")
	}
	awaitProtected(c, contexts, "")
	awaitProtected(c, records, "")
}

package integration_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func sharedRole(verb string) string {
	return `{apiVersion: ` + rbac + `, kind: ClusterRole, metadata: {name: CLASS},
  rules: [{apiGroups: [""], resources: [pods], verbs: [` + verb + `]}]}`
}

func sharedWorkload(image string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: webhook},
  spec: {selector: {matchLabels: {app: webhook}}, template: {metadata: {labels: {app: webhook}},
    spec: {containers: [{name: main, image: ` + image + `}]}}}}`
}

func crdOf(c *Case) *unstructured.Unstructured {
	return c.Named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "things.CLASS.example.com")
}

func awaitVersionLabel(c *Case, object *unstructured.Unstructured, version string) {
	c.T.Helper()
	awaitField(c, object, version, "metadata", "labels", api.VersionLabel)
}

func awaitVerbs(c *Case, want ...string) {
	c.T.Helper()
	c.Eventually(func() error {
		role := &rbacv1.ClusterRole{}
		role.Name = c.Name
		err := c.Get(role)
		var verbs []string
		for _, rule := range role.Rules {
			verbs = append(verbs, rule.Verbs...)
		}
		slices.Sort(verbs)
		if err != nil || !slices.Equal(verbs, want) {
			return errors.Join(fmt.Errorf("the shared role allows %v, want %v", verbs, want), err)
		}
		return nil
	})
}

func blobsOf(c *Case) (names []string) {
	c.T.Helper()
	var secrets corev1.SecretList
	c.Must(c.Client.List(c.T.Context(), &secrets, client.InNamespace("stagger-system")))
	for _, secret := range secrets.Items {
		if strings.Contains(secret.Name, "."+c.Name+".") {
			names = append(names, secret.Name)
		}
	}
	return names
}

func TestSharedObjectsServeEveryVersionInUse(t *testing.T) {
	c := parallel(t, "shared")
	c.Publish("1.0.0", Workload{}.String(), sharedRole("get"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}")
	c.Publish("1.1.0", Workload{}.String(), sharedRole("list"))
	c.Channel("stable", "1.0.0")
	c.SetClass(sharedNamespace)
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	old, role := c.Named("v1", "ConfigMap", "stagger-CLASS", "old"), c.Named(rbac, "ClusterRole", "", c.Name)

	c.Channel("stable", "1.1.0")
	awaitVerbs(c, "get", "list")
	awaitVersionLabel(c, role, "1.1.0")
	c.Must(c.Get(old))
	c.Patch(role, "rules: []")
	awaitVerbs(c, "get", "list")

	c.SetContext(a, "")
	c.Await(a, Runs("1.1.0"))
	awaitVerbs(c, "list")
	c.AwaitGone(old)
	c.Eventually(func() error {
		if names := blobsOf(c); len(names) != 2 {
			return fmt.Errorf("stored: %v; want one package and one set of settings", names)
		}
		return nil
	})

	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	awaitVerbs(c, "get", "list")
	awaitVersionLabel(c, role, "1.1.0")
}

func TestAnInjectedCABundleIsLeftAlone(t *testing.T) {
	c := parallel(t, "bundle")
	for version, timeout := range map[string]string{"1.0.0": "5", "1.1.0": "7"} {
		c.Publish(version, Workload{}.String(), `{apiVersion: admissionregistration.k8s.io/v1,
  kind: ValidatingWebhookConfiguration, metadata: {name: CLASS},
  webhooks: [{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: `+timeout+`,
    clientConfig: {caBundle: Cg==, service: {name: webhook, namespace: "${CONTROLLER_NAMESPACE}"}}}]}`)
	}
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	webhook := c.Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", c.Name)
	c.AwaitExists(webhook)
	injected := base64.StdEncoding.EncodeToString([]byte("injected"))
	kubectl(c, "patch", "validatingwebhookconfiguration", c.Name, "--type=json",
		"-p", `[{"op":"replace","path":"/webhooks/0/clientConfig/caBundle","value":"`+injected+`"}]`)

	c.Channel("stable", "1.1.0")
	awaitVersionLabel(c, webhook, "1.1.0")
	got := fmt.Sprint(webhook.Object["webhooks"])
	if !strings.Contains(got, injected) || !strings.Contains(got, "timeoutSeconds:7") {
		t.Errorf("got %s, want the new timeout with the injected bundle", got)
	}
}

func TestAHarmfulCRDChangeWaitsForItsCure(t *testing.T) {
	c := parallel(t, "crd")
	c.Publish("1.0.0", Workload{}.String(), sharedRole("get"),
		ThingCRD("size: {type: integer}, colour: {type: string}"))
	c.Publish("1.1.0", Workload{}.String(), sharedRole("list"), ThingCRD("colour: {type: string}"))
	c.Publish("1.2.0", Workload{}.String(), sharedRole("list"), ThingCRD("colour: {type: string, enum: [red]}"))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a, behind := c.Tenant("a", ""), c.Tenant("behind", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	c.Await(behind, Runs("1.0.0"))
	thing := applyCustom(c, "{apiVersion: CLASS.example.com/v1, kind: Thing, "+
		"metadata: {name: db, namespace: CLASS-a}, spec: {size: 3, colour: blue}}")

	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonCRDChangeRefused, "things.crd.example.com", "spec.size", "crd-a/db",
		"crd-behind/crd", "acceptCRDChanges"))
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonCRDChangeRefused))
	awaitVerbs(c, "get")
	c.Await(c.Tenant("new", ""), Runs("1.0.0"))

	c.Patch(thing, "spec: {size: null}")
	c.SetContext(behind, "")
	c.Await(a, Runs("1.1.0"))

	c.Channel("stable", "1.2.0")
	const id = "things.crd.example.com/v1/spec.colour"
	message := fmt.Sprint(c.AwaitClass(Stalled(api.ReasonCRDChangeRefused, id)).Status.Conditions)
	accepted, _, _ := strings.Cut(message[strings.Index(message, id):], `"`)
	c.SetClass("acceptCRDChanges: ['" + accepted + "']")
	c.Await(a, Runs("1.2.0"))
}

func TestADroppedStoredVersionIsRefused(t *testing.T) {
	c := parallel(t, "stored")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""))
	c.Publish("2.0.0", Workload{}.String(), strings.Replace(ThingCRD(""), "name: v1,", "name: v2,", 1))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	c.AwaitClass(Ready)
	c.Channel("stable", "2.0.0")
	c.AwaitClass(Stalled(api.ReasonCRDChangeRefused, "things.stored.example.com", "v1", "storedVersions"))
	awaitVersionLabel(c, crdOf(c), "1.0.0")
}

// awaitBorrowedFrom waits until the class's status says who owns its CRD, and lists nothing else.
func awaitBorrowedFrom(c *Case, owner string) {
	c.T.Helper()
	want := []api.BorrowedObjects{{Class: owner, Objects: 1, First: "CustomResourceDefinition " + crdOf(c).GetName()}}
	c.Eventually(func() error {
		if got := c.AwaitClass().Status.Borrowed; !slices.Equal(got, want) {
			return fmt.Errorf("the class borrows %+v, want %+v", got, want)
		}
		return nil
	})
}

func TestClassesOfOnePackageShareACRD(t *testing.T) {
	c := parallel(t, "twin")
	c.Publish("1.0.0", Workload{}.String(), sharedRole("get"), ThingCRD("size: {type: integer}"))
	c.Publish("1.1.0", Workload{}.String(), sharedRole("get"),
		ThingCRD("size: {type: integer}, colour: {type: string}"))
	c.Channel("stable", "1.0.0")
	c.Channel("beta", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))

	other := world.Case(t, "twin-beta")
	other.SetClass("{package: twin, channels: [beta], source: {path: twin}}")
	b := other.Tenant("b", "")
	other.Await(b, Runs("1.1.0"))
	awaitVersionLabel(c, crdOf(c), "1.1.0")
	annotate(c, c.Class(), api.ReconcileAnnotation, "again")
	c.AwaitClass(Ready)
	awaitVersionLabel(c, crdOf(c), "1.1.0")
	awaitBorrowedFrom(c, other.Name)

	// The role outlives the class that made it.
	role := c.Named(rbac, "ClusterRole", "", c.Name)
	c.Must(c.Get(role))
	uid := string(role.GetUID())
	c.Delete(c.ContextIn(a))
	c.Delete(c.Class())
	awaitField(c, role, other.Name, "metadata", "labels", api.ClassLabel)
	awaitField(c, role, uid, "metadata", "uid")
}

func TestSomebodyElsesCRDAndNamespaceAreUsedAsTheyAre(t *testing.T) {
	c := parallel(t, "borrow")
	c.Apply(ThingCRD("size: {type: integer}, theirs: {type: string}"))
	namespace := c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: stagger-CLASS}}")
	own := "{apiVersion: v1, kind: Namespace, metadata: {name: stagger-CLASS}}"
	c.Publish("1.0.0", Workload{}.String(), own, ThingCRD("size: {type: integer}"))
	c.Publish("1.1.0", Workload{}.String(), own, ThingCRD("size: {type: integer}, colour: {type: string}"))
	c.Channel("stable", "1.0.0")
	c.SetClass("adopt: true")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	awaitBorrowedFrom(c, "")
	awaitVersionLabel(c, crdOf(c), "<nil>")
	awaitVersionLabel(c, namespace, "<nil>")

	c.Channel("stable", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonConflict, "spec.colour", api.AdoptAnnotation))
	annotate(c, crdOf(c), api.AdoptAnnotation, "CLASS")
	c.Await(a, Runs("1.1.0"))
	awaitVersionLabel(c, crdOf(c), "1.1.0")
}

func TestAPinWhoseSharedRoleIsRefusedBlocksNobodyElse(t *testing.T) {
	c := parallel(t, "rolepin")
	taken := strings.Replace(sharedRole("delete"), "name: CLASS", "name: CLASS-taken", 1)
	c.Apply(taken)
	c.Publish("0.9.0", Workload{}.String(), taken)
	all := fleet(c, "", "a", "pinned")
	c.SetContext(all[1], "version: 0.9.0")
	c.Await(all[1], Stalled(api.ReasonConflict, "rolepin-taken"))
	c.Release("1.0.0", "1.1.0")
	c.Await(all[0], Runs("1.1.0"))
	c.AwaitClass(Ready)
}

func TestAVersionKeepsItsRulesUnderSettingsThatDoNotFitIt(t *testing.T) {
	c := parallel(t, "misfit")
	c.Publish("1.0.0", Workload{}.String(), sharedRole(`"${VERB}"`))
	c.Publish("1.1.0", Workload{}.String(), sharedRole("list"))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("values: {VERB: get}")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	c.SetClass("")
	c.Await(a, Waits(api.ReasonInvalidPackage, "VERB"), On("1.0.0"))
	awaitVerbs(c, "get", "list")
}

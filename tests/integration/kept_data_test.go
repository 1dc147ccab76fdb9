package integration_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

const (
	keepPolicy = `annotations: {helm.sh/resource-policy: keep}`
	claimSpec  = `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
)

func emptySecret(name string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: "` + name + `"}, data: {key: ""}}`
}

// ownedBy applies an object that the garbage collector would delete with its owner.
func ownedBy(
	c *Case, owner *unstructured.Unstructured, apiVersion, kind, metadata, rest string,
) *unstructured.Unstructured {
	c.T.Helper()
	c.AwaitExists(owner)
	return c.Apply(fmt.Sprintf(`{apiVersion: %s, kind: %s,
  metadata: {%s, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}, %s}`,
		apiVersion, kind, metadata, owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), rest))
}

// expectLeftOver wants objects that are marked, that nothing owns, and that are not being deleted.
func expectLeftOver(c *Case, objects ...*unstructured.Unstructured) {
	c.T.Helper()
	for _, object := range objects {
		awaitField(c, object, c.Name, "metadata", "labels", api.LeftOverLabel)
		if len(object.GetOwnerReferences()) > 0 || object.GetDeletionTimestamp() != nil {
			c.T.Errorf("%s %s is about to go", object.GetKind(), object.GetName())
		}
	}
}

func TestAKeyOutlivesARenameAndItsContext(t *testing.T) {
	c := parallel(t, "onlykey")
	c.Publish("1.0.0", Workload{}.String(), emptySecret("old"), emptySecret("unused"))
	c.Publish("1.1.0", Workload{}.String(), emptySecret("new"))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	own := c.Await(a, Runs("1.0.0")).Status.ControllerNamespace
	old, renamed := c.Named("v1", "Secret", own, "old"), c.Named("v1", "Secret", own, "new")
	c.Patch(old, "data: {key: b2xk}")

	c.SetContext(a, "version: 1.1.0")
	c.AwaitGone(c.Named("v1", "Secret", own, "unused"))
	expectLeftOver(c, old)
	c.AwaitEvent(a, "Kept")
	awaitPluginOutput(c, "", "Secret   "+own+"   old", "status", c.Name)

	c.Await(a, Runs("1.1.0"))
	c.Patch(renamed, "data: {key: bmV3}")
	c.Delete(c.ContextIn(a))
	awaitNothingLeft(c, a)
	expectLeftOver(c, old, renamed)

	for version, secret := range map[string]*unstructured.Unstructured{"1.0.0": old, "1.1.0": renamed} {
		want := secret.Object["data"].(map[string]any)["key"].(string)
		c.SetContext(a, "version: "+version)
		c.Await(a, Runs(version))
		awaitField(c, secret, "<nil>", "metadata", "labels", api.LeftOverLabel)
		awaitField(c, secret, want, "data", "key")
	}
}

func TestASharedKeyOutlivesItsClass(t *testing.T) {
	c := parallel(t, "classkey")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""), emptySecret("ca"), sharedWorkload("good"), sharedRole("get"),
		`{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: db, finalizers: [example.com/cleanup],
  `+keepPolicy+`}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass(sharedNamespace)
	c.AwaitClass(Ready)
	key := c.Named("v1", "Secret", "stagger-CLASS", "ca")
	thing := c.Named("CLASS.example.com/v1", "Thing", "stagger-CLASS", "db")
	c.Patch(key, "data: {key: a2V5}")
	owned := ownedBy(c, sharedDeployment(c), "v1", "Secret",
		"name: generated, namespace: stagger-CLASS", "data: {key: a2V5}")
	role := c.Named(rbac, "ClusterRole", "", c.Name)
	ofRole := ownedBy(c, role, "v1", "Secret", "name: of-role, namespace: stagger-CLASS", "data: {key: a2V5}")

	c.Delete(c.Class())
	c.AwaitGone(c.Class())
	c.AwaitGone(sharedDeployment(c))
	c.AwaitGone(role)
	expectLeftOver(c, key, thing, owned)
	awaitField(c, ofRole, "<nil>", "metadata", "ownerReferences")

	c.SetClass(sharedNamespace)
	c.AwaitClass(Ready)
	awaitField(c, key, "<nil>", "metadata", "labels", api.LeftOverLabel)
	awaitField(c, key, "a2V5", "data", "key")
}

func TestWhatAsksToBeKeptIsKept(t *testing.T) {
	c := parallel(t, "keeppolicy")
	thing := func(name string) string {
		return `{apiVersion: CLASS.example.com/v1, kind: Thing,
  metadata: {name: ` + name + `, namespace: "${NAMESPACE}", finalizers: [example.com/cleanup], ` + keepPolicy + `}}`
	}
	keptWorkload := strings.Replace(Workload{Name: "kept"}.String(), `}"}`, `}", `+keepPolicy+`}`, 1)
	c.Publish("1.0.0", keptWorkload, ThingCRD(""), thing("dropped"), thing("stays"))
	c.Publish("1.1.0", Workload{}.String(), ThingCRD(""), thing("stays"))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	first := deploymentOf(c, a)
	workload := c.Named("apps/v1", "Deployment", first.Namespace, first.Name)
	dropped := c.Named("CLASS.example.com/v1", "Thing", a, "dropped")
	stays := c.Named("CLASS.example.com/v1", "Thing", a, "stays")

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	expectLeftOver(c, dropped, workload)

	// Their finalizers hold up no deletion, since the objects do not go.
	c.Delete(c.ContextIn(a))
	c.AwaitGone(c.ContextIn(a))
	expectLeftOver(c, dropped, stays, workload)
	awaitField(c, workload, "0", "spec", "replicas")
	awaitPluginOutput(c, "", "stays", "status", c.Name, "--leftovers")

	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	awaitField(c, workload, "<nil>", "metadata", "labels", api.LeftOverLabel)
}

func TestDataOutlivesItsOwnersHoweverIndirect(t *testing.T) {
	c := parallel(t, "indirect")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""),
		`{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: db, namespace: "${NAMESPACE}"}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	deployment := deploymentOf(c, a)
	key := ownedBy(c, c.Named("apps/v1", "Deployment", deployment.Namespace, deployment.Name), "v1", "Secret",
		"name: key, namespace: "+deployment.Namespace, "data: {key: a2V5}")

	state := ownedBy(c, c.Named("apps/v1", "Deployment", deployment.Namespace, deployment.Name), "CLASS.example.com/v1",
		"Thing", "name: state, namespace: "+deployment.Namespace+", "+keepPolicy, "spec: {}")

	// The StatefulSet's own controller makes the claim, and makes the StatefulSet its owner.
	thing := c.Named("CLASS.example.com/v1", "Thing", a, "db")
	set := ownedBy(c, thing, "apps/v1", "StatefulSet", "name: db, namespace: CLASS-a",
		`spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
  selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}},
    spec: {containers: [{name: db, image: registry.test/played}]}},
  volumeClaimTemplates: [{metadata: {name: data}, `+claimSpec+`}]}`)
	backup := ownedBy(c, set, "CLASS.example.com/v1", "Thing",
		"name: backup, namespace: CLASS-a, "+keepPolicy, "spec: {}")
	claim := c.Named("v1", "PersistentVolumeClaim", a, "data-db-0")
	c.Eventually(func() error {
		if err := c.Get(claim); err != nil || len(claim.GetOwnerReferences()) == 0 {
			return fmt.Errorf("the claim has no owner: %w", err)
		}
		return nil
	})

	c.Delete(c.ContextIn(a))
	c.AwaitGone(c.ContextIn(a))
	c.AwaitGone(set)
	expectLeftOver(c, key, state, claim, backup)
}

func TestANewTenantInheritsNothingInASharedNamespace(t *testing.T) {
	for name, manifests := range map[string][]string{
		"inherit": {
			Workload{}.String(),
			`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "data-${INSTANCE}"}, ` + claimSpec + `}`,
		},
		"inherittemplate": {
			Workload{
				Kind: "StatefulSet",
				Spec: `volumeClaimTemplates: [{metadata: {name: data}, ` + claimSpec + `}]`,
			}.String(),
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, name)
			c.Publish("1.0.0", manifests...)
			c.Channel("stable", "1.0.0")
			c.SetClass(oneNamespace)
			a := c.Tenant("a", "")
			own := c.Await(a, Runs("1.0.0")).Status.ControllerNamespace
			var claims corev1.PersistentVolumeClaimList
			c.Must(c.Client.List(t.Context(), &claims, client.InNamespace(own)))
			claim := c.Named("v1", "PersistentVolumeClaim", own, claims.Items[0].Name)

			// The same tenant gets its volume back.
			c.Delete(c.ContextIn(a))
			c.AwaitGone(c.ContextIn(a))
			expectLeftOver(c, claim)
			c.SetContext(a, "")
			c.Await(a, Runs("1.0.0"))
			awaitField(c, claim, "<nil>", "metadata", "labels", api.LeftOverLabel)

			c.Delete(NamespaceNamed(a))
			c.AwaitGone(NamespaceNamed(a))
			expectLeftOver(c, claim)
			c.Await(c.Tenant("a", ""), Stalled(api.ReasonConflict, claim.GetName(), "an earlier namespace called "+a))
			if pods := c.Pods(a); len(pods) > 0 {
				t.Fatal("the new tenant's controller runs")
			}
			c.SetClass("{controllerNamespace: stagger-CLASS, adopt: true}")
			annotate(c, claim, api.AdoptAnnotation, c.Name)
			c.Await(a, Runs("1.0.0"))
		})
	}
}

func TestADrainGoesByTheRolesWhereTheCRDsAreInstalledApart(t *testing.T) {
	for name, drains := range map[string]bool{"byroles": true, "nonelisted": false} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, name)
			c.Apply(ThingCRD(""))
			c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(),
				strings.Replace(Access, `{apiGroups: [""], resources: [configmaps], verbs: [get]}`,
					`{apiGroups: ["", CLASS.example.com], resources: [configmaps, things], verbs: [update]}`, 1))
			c.Channel("stable", "1.0.0")
			c.SetClass(map[bool]string{false: "manages: []"}[drains])
			a := c.Tenant("a", "")
			c.Await(a, Runs("1.0.0"))
			thing := applyCustom(c, "{apiVersion: CLASS.example.com/v1, kind: Thing, "+
				"metadata: {name: db, namespace: CLASS-a, finalizers: [example.com/hold]}}")
			c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: built-in, namespace: CLASS-a, " +
				"finalizers: [example.com/hold]}}")
			pod := c.Pod(a)

			c.Delete(c.ContextIn(a))
			if drains {
				c.Await(a, draining)
				c.StillRuns(a, pod)
				c.Patch(thing, "metadata: {finalizers: null}")
			}
			awaitNothingLeft(c, a)
		})
	}
}

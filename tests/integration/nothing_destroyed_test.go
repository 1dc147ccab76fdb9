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

// repairsAbout gives the messages of the Repaired Events on the case's class and Contexts.
func repairsAbout(c *Case) (messages []string) {
	c.T.Helper()
	var list corev1.EventList
	c.Must(c.Client.List(c.T.Context(), &list,
		client.MatchingFields{"reason": "Repaired", "involvedObject.name": c.Name}))
	for _, event := range list.Items {
		messages = append(messages, event.Message)
	}
	return messages
}

func TestAnImmutableFieldOfACustomResourceStallsBeforeTheSwap(t *testing.T) {
	c := parallel(t, "immutable")
	crd := ThingCRD(
		`encoding: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: encoding is immutable}]}`)
	for version, encoding := range map[string]string{"1.0.0": "utf8", "1.1.0": "latin1"} {
		c.Publish(version, Workload{}.String(), crd,
			`{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: db, namespace: "${NAMESPACE}"},
  spec: {encoding: `+encoding+`}}`)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	pod, thing := c.Pod(a), c.Named("CLASS.example.com/v1", "Thing", a, "db")
	c.Must(c.Get(thing))
	uid := string(thing.GetUID())
	claim := c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim,
  metadata: {name: data, namespace: CLASS-a, ownerReferences: [{apiVersion: CLASS.example.com/v1, kind: Thing,
    name: db, uid: %s}]},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, uid))

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Stalled(api.ReasonObjectRefused, "spec.encoding", "does not replace it"))
	c.StillRuns(a, pod)
	awaitField(c, thing, uid, "metadata", "uid")
	awaitField(c, claim, "<nil>", "metadata", "deletionTimestamp")
}

func TestASharedSecretThatIsShippedEmptyBelongsToWhoeverFillsIt(t *testing.T) {
	c := parallel(t, "filled")
	secret := func(kind string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: serving}, type: ` + kind + `,
  data: {tls.crt: "", tls.key: ""}}`
	}
	c.Publish("1.0.0", Workload{}.String(), secret("kubernetes.io/tls"), sharedRole("get"))
	c.Publish("1.1.0", Workload{}.String(), secret("kubernetes.io/tls"), sharedRole("get"))
	c.Publish("1.2.0", Workload{}.String(), secret("Opaque"), sharedRole("get"))
	c.Channel("stable", "1.0.0")
	c.SetClass(sharedNamespace)
	c.AwaitClass(Ready)
	serving := c.Named("v1", "Secret", "stagger-CLASS", "serving")
	c.Patch(serving, "data: {tls.crt: Y2VydA==, tls.key: a2V5}")

	// A real repair comes after the Secret has been looked at, and its Event after any about the Secret.
	c.Patch(c.Named(rbac, "ClusterRole", "", c.Name), "rules: []")
	awaitVerbs(c, "get")
	c.Eventually(func() error {
		if repairs := repairsAbout(c); len(repairs) != 1 || !strings.Contains(repairs[0], "ClusterRole") {
			return fmt.Errorf("repairs: %v, want only the ClusterRole's", repairs)
		}
		return nil
	})
	c.Channel("stable", "1.1.0")
	awaitVersionLabel(c, serving, "1.1.0")
	c.Channel("stable", "1.2.0")
	c.AwaitClass(Stalled(api.ReasonObjectRefused, "type", "tls.crt"))
	awaitField(c, serving, "Y2VydA==", "data", "tls.crt")
}

func TestADeletedClassKeepsTheSharedControllerForWhatItFinalizes(t *testing.T) {
	c := parallel(t, "sharedfinalizer")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""), sharedWorkload("good"),
		`{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: default}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass(sharedNamespace)
	c.AwaitClass(Ready)
	thing := c.Named("CLASS.example.com/v1", "Thing", "stagger-CLASS", "default")
	c.Patch(thing, "metadata: {finalizers: [example.com/cleanup]}")
	c.Delete(c.Class())
	c.AwaitClass(Is(api.ConditionReconciling, true, api.ReasonDeleting, "Thing", "example.com/cleanup"))
	awaitField(c, sharedDeployment(c), "<nil>", "metadata", "deletionTimestamp")
	c.Patch(thing, "metadata: {finalizers: null}")
	c.AwaitGone(c.Class())
	c.AwaitGone(sharedDeployment(c))
}

func TestAFinalizerThatACustomResourceShipsIsLeftToItsController(t *testing.T) {
	c := parallel(t, "shippedfinalizer")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""),
		`{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: default, namespace: "${NAMESPACE}",
  finalizers: [example.com/cleanup]}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)
	c.Delete(c.ContextIn(a))
	c.Await(a, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing default"))
	c.StillRuns(a, pod)
	c.Patch(c.Named("CLASS.example.com/v1", "Thing", a, "default"), "metadata: {finalizers: null}")
	awaitNothingLeft(c, a)
}

func TestADroppedSecretThatSomebodyFilledOutlivesARollback(t *testing.T) {
	c := parallel(t, "droppedkey")
	c.Publish("1.0.0", Workload{}.String(),
		`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: "${NAMESPACE}"}, data: {key: ""}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: "${NAMESPACE}"}, data: {a: b}}`)
	c.Publish("1.1.0", Broken.String())
	c.Publish("1.2.0", Workload{}.String())
	c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	key := c.Named("v1", "Secret", a, "key")
	c.Patch(key, "data: {key: a2V5}")

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, stuckOn("cannot be pulled"))
	// What a rollback can make again goes at once, so that the soak shows whether it is missed.
	c.AwaitGone(c.Named("v1", "ConfigMap", a, "plain"))
	c.Must(c.Get(key))
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	awaitField(c, key, "a2V5", "data", "key")
	c.SetContext(a, "version: 1.2.0")
	expectLeftOver(c, key)
}

func TestAClaimOutlivesTheDroppedObjectThatOwnedIt(t *testing.T) {
	c := parallel(t, "ownedclaim")
	c.Publish("1.0.0", Workload{}.String(), `{apiVersion: v1, kind: ConfigMap, metadata: {name: "owner-${INSTANCE}"}}`)
	c.Publish("1.1.0", Workload{Name: "renamed"}.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	deployment := deploymentOf(c, a)
	owners := []*unstructured.Unstructured{
		c.Named("apps/v1", "Deployment", deployment.Namespace, deployment.Name),
		c.Named("v1", "ConfigMap", deployment.Namespace, strings.Replace(deployment.Name, "controller-", "owner-", 1)),
	}
	for _, owner := range owners {
		c.Must(c.Get(owner))
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim,
  metadata: {name: %s, namespace: %s, ownerReferences: [{apiVersion: %s, kind: %s, name: %[1]s, uid: %[5]s}]},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
			owner.GetName(), owner.GetNamespace(), owner.GetAPIVersion(), owner.GetKind(), owner.GetUID()))
	}

	c.SetContext(a, "version: 1.1.0")
	for _, owner := range owners {
		c.AwaitGone(owner)
		claim := c.Named("v1", "PersistentVolumeClaim", owner.GetNamespace(), owner.GetName())
		c.Must(c.Get(claim))
		if len(claim.GetOwnerReferences()) > 0 || claim.GetDeletionTimestamp() != nil {
			t.Errorf("the claim goes with its %s", owner.GetKind())
		}
	}
}

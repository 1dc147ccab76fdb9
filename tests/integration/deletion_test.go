package integration_test

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// holding sets up a running Context whose namespace holds a Thing with a finalizer.
func holding(c *Case, classSpec string) (namespace string, thing *unstructured.Unstructured) {
	c.T.Helper()
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, ThingCRD(""))
	c.Channel("stable", "1.0.0")
	c.SetClass(classSpec)
	namespace = c.Tenant("a", "")
	c.Await(namespace, Runs("1.0.0"))
	return namespace, applyCustom(c, "{apiVersion: CLASS.example.com/v1, kind: Thing, "+
		"metadata: {name: db, namespace: CLASS-a, finalizers: [example.com/hold]}}")
}

// applyCustom waits for discovery, which lags behind a new CRD.
func applyCustom(c *Case, manifest string) *unstructured.Unstructured {
	c.T.Helper()
	object := c.Object(manifest)
	c.Eventually(func() error {
		return c.Client.Apply(c.T.Context(), client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership)
	})
	return object
}

var draining = Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing db")

func TestDrainKeepsTheController(t *testing.T) {
	c := parallel(t, "drain")
	a, thing := holding(c, "")
	pod, role := c.Pod(a), c.Named(rbac, "Role", a, c.Name)
	c.Patch(role, "metadata: {finalizers: [stagger.dev/drain, example.com/theirs]}")
	c.Delete(c.ContextIn(a))
	c.Await(a, InPhase(api.PhaseDraining), draining)
	c.StillRuns(a, pod)

	c.Patch(thing, "metadata: {finalizers: null}")
	awaitField(c, role, "[example.com/theirs]", "metadata", "finalizers")
	c.Patch(role, "metadata: {finalizers: null}")
	awaitNothingLeft(c, a)
	c.Must(c.Get(thing))
}

func TestDrainWakesNoStoppedController(t *testing.T) {
	c := parallel(t, "abandon")
	a, thing := holding(c, "")
	c.SetContext(a, "paused: true")
	c.Await(a, Paused)
	c.Delete(c.ContextIn(a))
	c.Await(a, Stalled(api.ReasonDrainBlocked, "Thing db", "resume", "Abandon"), Paused)
	c.SetContext(a, "{paused: true, deletionPolicy: Abandon}")
	awaitNothingLeft(c, a)
	awaitField(c, thing, "[example.com/hold]", "metadata", "finalizers")
}

func TestDeletingANamespaceFinishesByItself(t *testing.T) {
	c := parallel(t, "nsgone")
	a, thing := holding(c, "")
	c.SetContext(a, "paused: true")
	annotate(c, c.ContextIn(a), api.SuspendAnnotation, `"true"`)
	c.Await(a, Paused)

	c.Delete(NamespaceNamed(a))
	c.Await(a, draining)
	binding := c.Named(rbac, "RoleBinding", a, c.Name)
	c.Eventually(func() error {
		c.Must(c.Get(binding))
		if binding.GetDeletionTimestamp() == nil || len(c.Pods(a)) != 1 {
			return errors.New("want a woken controller whose RoleBinding outlasts its deletion")
		}
		return nil
	})
	c.Patch(thing, "metadata: {finalizers: null}")
	c.AwaitGone(NamespaceNamed(a))
	awaitNothingLeft(c, a)
}

func TestAControllerInsideADeletedNamespaceIsLetGo(t *testing.T) {
	c := parallel(t, "letgo")
	a, _ := holding(c, `controllerNamespace: "${NAMESPACE}"`)
	c.Delete(NamespaceNamed(a))
	awaitNothingLeft(c, a)
	c.Eventually(func() error {
		var events corev1.EventList
		c.Must(c.Client.List(t.Context(), &events,
			client.MatchingFields{"involvedObject.name": c.Name, "reason": "Abandoned"}))
		if len(events.Items) == 0 {
			return errors.New("no event says what is left")
		}
		return nil
	})
}

func TestDeletingTheManagedCRDEndsADrain(t *testing.T) {
	c := parallel(t, "crdgone")
	a, _ := holding(c, "")
	annotate(c, c.Class(), api.SuspendAnnotation, `"true"`)
	c.Await(a, InPhase(api.PhaseSuspended))
	c.Delete(c.ContextIn(a))
	c.Delete(c.Class())
	c.Patch(c.Class(), "metadata: {finalizers: null}")
	c.Await(a, draining)

	crd := c.Named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "things.CLASS.example.com")
	c.AllowDeletion(crd)
	c.Delete(crd)
	c.Patch(crd, "metadata: {finalizers: null}")
	awaitNothingLeft(c, a)
}

func TestAClassIsHeldUntilItsContextsAreGone(t *testing.T) {
	c := parallel(t, "held")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""), sharedRole("get"))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)

	c.Delete(c.Class())
	c.AwaitClass(Is(api.ConditionReconciling, true, api.ReasonDeleting, a))
	late := c.Tenant("late", "")
	c.Await(late, Stalled(api.ReasonClassNotFound, "being deleted"))
	c.StillRuns(a, pod)

	c.Delete(c.ContextIn(a))
	c.Delete(c.ContextIn(late))
	c.AwaitGone(c.Class())
	c.AwaitGone(c.Named(rbac, "ClusterRole", "", c.Name))
	c.AwaitGone(c.Named("v1", "ConfigMap", "stagger-system", "class.CLASS"))
	c.Eventually(func() error {
		if names := blobsOf(c); len(names) > 0 {
			return fmt.Errorf("left in the store: %v", names)
		}
		return nil
	})
	awaitField(c, c.Named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "things.CLASS.example.com"),
		"<nil>", "metadata", "deletionTimestamp")
	awaitField(c, c.Named("v1", "Namespace", "", pod.Namespace), "<nil>", "metadata", "deletionTimestamp")
}

func TestDeletingANamespaceWaitsForNoPendingEdit(t *testing.T) {
	c := parallel(t, "pending")
	c.Publish("0.9.0", Workload{}.String(), settings)
	a := running(c, "")
	c.SetContext(a, "{version: 0.9.0, paused: true}")
	c.Await(a, Paused)
	c.Delete(NamespaceNamed(a))
	c.AwaitGone(NamespaceNamed(a))
	ranVersions(c, a, "1.0.0")
}

func TestADeletedControllerNamespaceComesBack(t *testing.T) {
	c := parallel(t, "comeback")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, readsSecretsBeside)
	c.Channel("stable", "1.0.0")
	c.SetClass(oneNamespace)
	a, stopped := c.Tenant("a", ""), c.Tenant("stopped", "")
	c.Await(a, Runs("1.0.0"))
	c.Await(stopped, Runs("1.0.0"))
	c.SetContext(stopped, "paused: true")
	c.Await(stopped, Paused)
	before := c.Pod(a)

	c.Delete(NamespaceNamed(before.Namespace))
	c.Eventually(func() error {
		if pods := c.Pods(a); len(pods) != 1 || pods[0].UID == before.UID {
			return fmt.Errorf("%s has no new pod", a)
		}
		return nil
	})
	c.Await(a, Runs("1.0.0"))
}

func TestAControllerWithoutItsContextStaysUnderTheAdminsRules(t *testing.T) {
	c := parallel(t, "forced")
	kept := running(c, "")
	gone := c.Tenant("gone", "")
	c.Await(gone, Runs("1.1.0"))
	pod := c.Pod(kept)
	for _, namespace := range []string{kept, gone} {
		// Suspended, the Context gets no new finalizer.
		annotate(c, c.ContextIn(namespace), api.SuspendAnnotation, `"true"`)
		c.Await(namespace, InPhase(api.PhaseSuspended))
		c.Patch(c.ContextIn(namespace), "metadata: {finalizers: null}")
		c.Delete(c.ContextIn(namespace))
	}
	c.AwaitClass(Is(api.ConditionReady, true, "", kept, gone, "no Context"))
	c.StillRuns(kept, pod)

	c.Delete(NamespaceNamed(gone))
	awaitNothingLeft(c, gone)
	c.SetClass("paused: true")
	c.AwaitGone(pod)
	c.Delete(c.Class())
	awaitNothingLeft(c, kept)
	c.AwaitGone(c.Class())
}

func TestADrainKeepsNoExcludedVersionRunning(t *testing.T) {
	c := parallel(t, "draindodge")
	a, _ := holding(c, "")
	c.Delete(c.ContextIn(a))
	c.Await(a, draining)
	c.Publish("1.1.0", Workload{PodSpec: OwnAccount}.String(), Access, ThingCRD(""))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass(`allowedVersions: ">1.0.0"`)
	c.Await(a, draining, On("1.1.0"))
}

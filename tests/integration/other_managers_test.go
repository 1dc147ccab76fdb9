package integration_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// These tests are about other controllers that write a tenant's objects.

// keepPatching is a field manager that patches the namespace's Deployment whenever it is undone, until stopped.
func keepPatching(c *Case, namespace, patch string, undone func(*appsv1.Deployment) bool) (stop func() (patches int)) {
	ctx, cancel := context.WithCancel(c.T.Context())
	deployment, done := deploymentOf(c, namespace), make(chan int)
	go func() {
		patches := 0
		// ends only by stop.
		_ = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			if c.Client.Get(ctx, client.ObjectKeyFromObject(deployment), deployment) == nil && undone(deployment) &&
				c.Client.Patch(ctx, deployment, client.RawPatch(types.StrategicMergePatchType, []byte(patch)),
					client.FieldOwner("rival")) == nil {
				patches++
			}
			return false, nil
		})
		done <- patches
	}()
	stop = sync.OnceValue(func() int {
		cancel()
		return <-done
	})
	c.T.Cleanup(func() { stop() })
	return stop
}

func TestARepairThatKeepsBeingUndoneStallsWithItsCure(t *testing.T) {
	for name, test := range map[string]struct {
		patch, pointer string
		undone         func(*appsv1.Deployment) bool
	}{
		"env": {
			`{"spec": {"template": ` +
				`{"spec": {"containers": [{"name": "main", "env": [{"name": "ADDED", "value": "1"}]}]}}}}`,
			"/env",
			func(d *appsv1.Deployment) bool { return len(d.Spec.Template.Spec.Containers[0].Env) == 0 },
		},
		"zero": {
			`{"spec": {"replicas": 0}}`,
			"/spec/replicas",
			func(d *appsv1.Deployment) bool { return *d.Spec.Replicas > 0 },
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, "rival-"+name)
			c.Tampered = true
			a := running(c, "")
			stop := keepPatching(c, a, test.patch, test.undone)
			stalled := c.Await(a, Stalled(api.ReasonFieldConflict, `"rival"`, test.pointer, "spec.ignore"))
			c.AwaitEvent(a, "Repaired")

			_, rule, _ := strings.Cut(meta.FindStatusCondition(stalled.Status.Conditions, api.ConditionStalled).Message,
				"spec.ignore: ")
			c.SetClass("ignore: [" + rule + "]")
			c.Await(a, Runs("1.0.0"))
			awaitDeployment(c, a, "the rival's change", func(d *appsv1.Deployment) bool { return !test.undone(d) })
			if patches := stop(); patches > 10 {
				t.Errorf("the rival had to patch %d times", patches)
			}
			c.Sync(a)
			if test.undone(deploymentOf(c, a)) {
				t.Error("the rule did not end the repairs")
			}

			// No rule keeps a resumed controller from starting.
			c.SetContext(a, "{version: 1.0.0, paused: true}")
			c.Await(a, Paused)
			c.SetContext(a, "version: 1.0.0")
			awaitDeployment(c, a, "a pod", func(d *appsv1.Deployment) bool { return d.Status.AvailableReplicas == 1 })
		})
	}
}

func TestAScaledObjectIsPausedWithItsController(t *testing.T) {
	c := parallel(t, "scaled-object")
	c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: scaledobjects.keda.sh},
  spec: {group: keda.sh, scope: Namespaced, names: {kind: ScaledObject, plural: scaledobjects},
    versions: [{name: v1alpha1, served: true, storage: true,
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	c.Delete(applyCustom(c,
		"{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: probe, namespace: default}}"))
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, Workload{}.String(),
			`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: scaler},
  spec: {minReplicaCount: 2, scaleTargetRef: {name: "controller-${INSTANCE}"}}}`)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass(`controllerNamespace: "${NAMESPACE}-system"`)
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	scaler := c.Named("keda.sh/v1alpha1", "ScaledObject", a+"-system", "scaler")
	pausedReplicas := []string{"metadata", "annotations", "autoscaling.keda.sh/paused-replicas"}

	c.SetContext(a, "{version: 1.0.0, paused: true}")
	c.Await(a, Paused)
	c.Must(c.Get(scaler))
	if replicas, _, _ := unstructured.NestedString(scaler.Object, pausedReplicas...); replicas != "0" {
		t.Errorf("Paused=True beside an autoscaler with the annotations %v", scaler.GetAnnotations())
	}
	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	awaitField(c, scaler, "<nil>", pausedReplicas...)
	if replicas := *deploymentOf(c, a).Spec.Replicas; replicas != 2 {
		t.Errorf("%d replicas, want the autoscaler's minimum", replicas)
	}
}

const ownThing = `{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: "own-${INSTANCE}"}}`

func ownThingOf(c *Case, namespace string) *unstructured.Unstructured {
	deployment := deploymentOf(c, namespace)
	return c.Named("CLASS.example.com/v1", "Thing", deployment.Namespace,
		strings.Replace(deployment.Name, "controller-", "own-", 1))
}

func TestThePackagesFinalizedObjectsGoBeforeItsController(t *testing.T) {
	for name, deleted := range map[string]func(*Case, string) client.Object{
		"context":   func(c *Case, namespace string) client.Object { return c.ContextIn(namespace) },
		"namespace": func(_ *Case, namespace string) client.Object { return NamespaceNamed(namespace) },
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, "own-"+name)
			c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, ThingCRD(""), ownThing)
			c.Channel("stable", "1.0.0")
			c.SetClass("")
			a := c.Tenant("a", "")
			c.Await(a, Runs("1.0.0"))
			pod, thing := c.Pod(a), ownThingOf(c, a)
			c.Patch(thing, "metadata: {finalizers: [example.com/controller]}")
			c.Sync(a)

			c.Delete(deleted(c, a))
			c.Await(a, Is(api.ConditionReconciling, true, api.ReasonDraining, thing.GetName()))
			c.Must(c.Get(thing))
			if thing.GetDeletionTimestamp() == nil {
				t.Error("the object was not asked to go")
			}
			c.StillRuns(a, pod)
			c.Patch(thing, "metadata: {finalizers: null}")
			awaitNothingLeft(c, a)
			c.AwaitGone(thing)
		})
	}
}

func TestADroppedCustomResourceOutlivesARollback(t *testing.T) {
	c := parallel(t, "droppedthing")
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""), ownThing)
	c.Publish("1.1.0", Broken.String(), ThingCRD(""))
	c.Publish("1.2.0", Workload{}.String(), ThingCRD(""))
	c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	thing := ownThingOf(c, a)
	c.Must(c.Get(thing))
	uid := string(thing.GetUID())

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, stuckOn("cannot be pulled"))
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	awaitField(c, thing, uid, "metadata", "uid")
	c.SetContext(a, "version: 1.2.0")
	c.AwaitGone(thing)
}

func TestASuspendedTenantHoldsNoDeletedControllerNamespace(t *testing.T) {
	c := parallel(t, "suspendedns")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, readsSecretsBeside)
	c.Channel("stable", "1.0.0")
	c.SetClass(oneNamespace)
	a, suspended := c.Tenant("a", ""), c.Tenant("suspended", "")
	c.Await(a, Runs("1.0.0"))
	c.Await(suspended, Runs("1.0.0"))
	annotate(c, c.ContextIn(suspended), api.SuspendAnnotation, `"true"`)
	c.Await(suspended, InPhase(api.PhaseSuspended))
	pod := c.Pod(a)
	c.Delete(NamespaceNamed(pod.Namespace))
	awaitNewPod(c, a, pod)
}

func TestAWebhookThatTheControllerServesBlocksNoSwap(t *testing.T) {
	c := parallel(t, "ownhook")
	// This server gives no answer, like a controller that is at zero for its swap.
	server := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	const config = `{apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: "${NAMESPACE}"},
  data: {version: "${VERSION}"}}`
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, Workload{}.String(), config,
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: "CLASS-${INSTANCE}"}, webhooks: [{
  name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 1,
  clientConfig: {url: "`+server.URL+`", caBundle: `+base64.StdEncoding.EncodeToString(authorityOf(server))+`},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "${NAMESPACE}"}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps], scope: Namespaced}]}]}`)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	guarded := c.Named("v1", "ConfigMap", a, "config")
	enforced := func() error {
		err := c.Client.Patch(t.Context(), guarded,
			client.RawPatch(types.MergePatchType, []byte(`{"data": {"a": "b"}}`)), client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			return errors.Join(errors.New("the webhook is not enforced"), err)
		}
		return nil
	}
	c.Eventually(enforced)

	c.SetContext(a, "version: 1.1.0")
	found := c.Await(a, func(s State) bool { return Runs("1.1.0")(s) || s.Phase == api.PhaseStalled })
	if found.Status.Phase == api.PhaseStalled {
		t.Fatalf("the swap has stalled: %v", found.Status.Conditions)
	}
	awaitField(c, guarded, "1.1.0", "data", "version")
	c.Eventually(enforced)
}

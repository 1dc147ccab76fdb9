package chaos_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// draining gives a rig with one Context that is held by a Thing.
func draining(t *testing.T, class, classSpec string) (r *rig, namespace string) {
	r = newRig(t, class)
	r.publish(firstVersion, Workload{})
	r.Channel("stable", firstVersion)
	r.SetClass(classSpec)
	namespace = r.Tenant("a", "")
	r.converge(firstVersion)
	r.setFinalizers(namespace, "example.com/hold")
	r.Delete(r.ContextIn(namespace))
	r.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing db"))
	return r, namespace
}

func TestAManagedCRDIsDeletedDuringADrain(t *testing.T) {
	r, namespace := draining(t, "nocrd", "")
	pod := r.Pod(namespace)
	crd := r.Named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "things.CLASS.example.com")
	thing := r.Named("CLASS.example.com/v1", "Thing", namespace, "db")
	r.Must(r.Get(crd))
	r.Must(r.Get(thing))
	r.observer.with(func() { r.observer.doomed[crd.GetUID()], r.observer.doomed[thing.GetUID()] = true, true })

	// The CRD waits for its objects, and those for the controller.
	r.AllowDeletion(crd)
	r.Delete(crd)
	r.Sync(namespace)
	r.StillRuns(namespace, pod)
	r.Patch(thing, "metadata: {finalizers: null}")
	r.converge(firstVersion)
	r.expectNothingLeft()
}

func TestAnAggregatedAPIIsDownDuringADrain(t *testing.T) {
	r, namespace := draining(t, "apidown", `manages: [{group: "*CLASS.example.com", kind: "*"}]`)
	pod := r.Pod(namespace)
	// Its Service does not exist, so the API server contacts nothing.
	down := func(group string) *unstructured.Unstructured {
		service := r.Apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService,
  metadata: {name: v1.` + group + `}, spec: {
  group: ` + group + `, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
  service: {namespace: default, name: absent}}}`)
		r.Eventually(func() error {
			_, err := discovery.NewDiscoveryClientForConfigOrDie(r.Config).ServerPreferredResources()
			if err == nil || !strings.Contains(err.Error(), service.GetName()[len("v1."):]) {
				return errors.Join(fmt.Errorf("discovery does not fail for %s yet", service.GetName()), err)
			}
			return nil
		})
		return service
	}
	managed, unrelated := down("more.CLASS.example.com"), down("unrelated.example.org")
	// A pass that asked for the APIs before they existed may still be under way.
	r.Sync(namespace)

	// The API that is down may hold objects with finalizers.
	r.setFinalizers(namespace, "")
	r.Await(namespace, Is(api.ConditionReady, false, "", "more.apidown.example.com"))
	r.StillRuns(namespace, pod)

	r.Delete(managed)
	r.converge(firstVersion)
	r.Delete(unrelated)
	r.expectNothingLeft()
}

func TestADrainWaitsForAFinalizerThatALateWatchHasNotShown(t *testing.T) {
	for kind, apiVersion := range map[string]string{"Thing": "CLASS.example.com/v1", "ConfigMap": "v1"} {
		t.Run(kind, func(t *testing.T) {
			r := newUnjudgedRig(t, "late"+strings.ToLower(kind))
			r.Publish(firstVersion, Workload{}.String(), ThingCRD(""),
				fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: own, namespace: "${NAMESPACE}"}}`,
					apiVersion, kind))
			r.Channel("stable", firstVersion)
			r.SetClass("")
			namespace := r.Tenant("a", "")
			r.Await(namespace, Runs(firstVersion))
			r.Sync(namespace)
			pod := r.Pod(namespace)

			defer r.proxy.watches.delay(strings.ToLower(kind) + "s")()
			r.Patch(r.Named(apiVersion, kind, namespace, "own"), "metadata: {finalizers: [example.com/hold]}")
			r.Delete(r.ContextIn(namespace))
			r.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonDraining, kind, "own"))
			r.StillRuns(namespace, pod)
		})
	}
}

package chaos_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// The test takes the operator's place, and does to a real cluster what a faulty one would.
func TestTheObserverSeesEachPromiseBroken(t *testing.T) {
	r := newUnjudgedRig(t, "sabotage")
	r.publish(firstVersion, Workload{})
	r.Channel("stable", firstVersion)
	r.SetClass("")
	tenant := func(promise int) string { return fmt.Sprintf("sabotage-p%d", promise) }
	for promise := 1; promise <= 9; promise++ {
		r.SetContext(tenant(promise), "version: "+firstVersion)
	}
	r.converge(firstVersion)
	r.operator.stop()
	deployment := func(namespace string) *appsv1.Deployment {
		var list appsv1.DeploymentList
		r.Must(r.Client.List(t.Context(), &list, r.Labels(namespace)))
		return &list.Items[0]
	}

	for i, sabotage := range []func(namespace string){
		func(namespace string) {
			r.observer.with(func() { r.observer.tenant(namespace).untouched = true })
			r.Patch(deployment(namespace), "metadata: {annotations: {from: next-door}}")
		},
		func(namespace string) {
			r.Must(r.Client.Status().Patch(t.Context(), r.ContextIn(namespace),
				client.RawPatch(types.MergePatchType, []byte(
					`{"status": {"conditions": [{"type": "Paused", "status": "True", "reason": "Paused", "message": "",
  "lastTransitionTime": "2020-01-01T00:00:00Z"},
				{"type": "Ready", "status": "True", "reason": "Paused", "message": "",
				  "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`))))
		},
		func(namespace string) { r.SetContext(namespace, "paused: true") },
		func(namespace string) {
			r.Patch(r.Pod(namespace), `metadata: {annotations: {`+standin.HoldTermination+`: "true"}}`)
			r.Patch(deployment(namespace), "spec: {template: {metadata: {labels: {stagger.dev/version: 1.1.0}}}}")
		},
		func(namespace string) {
			r.SetContext(namespace, "version: "+unknownVersion)
			r.Patch(deployment(namespace), "spec: {replicas: 0}")
		},
		func(namespace string) {
			r.Delete(r.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: " +
				namespace + ", labels: {" + usersLabel + ": x}}}"))
		},
		func(namespace string) { r.SetContext(namespace, "") },
		func(namespace string) {
			r.observer.with(func() { r.observer.quiet = true })
			r.Patch(deployment(namespace), "metadata: {annotations: {resynced: now}}")
		},
		func(namespace string) {
			r.Patch(deployment(namespace),
				"spec: {template: {spec: {containers: [{name: main, image: tenants.test/own}]}}}")
		},
	} {
		promise := i + 1
		// Each sabotage has its own namespace, so what an earlier one left does not count.
		seen := func() bool {
			return slices.ContainsFunc(slices.Concat(r.observer.violations(), r.observer.outstanding(firstVersion)),
				func(v violation) bool {
					return v.promise == promise && strings.Contains(v.text, tenant(promise))
				})
		}
		if seen() {
			t.Fatalf("promise %d counts as broken before its sabotage", promise)
		}
		sabotage(tenant(promise))
		r.Eventually(func() error {
			if !seen() {
				return fmt.Errorf("the observer has not seen promise %d broken: %v", promise, r.observer.violations())
			}
			return nil
		})
	}
}

func TestTheObserverSeesEachPartOfThePackageMishandled(t *testing.T) {
	r := newUnjudgedRig(t, "mishandled")
	r.publish(firstVersion, Workload{})
	r.Channel("stable", firstVersion)
	r.SetClass("tenantValues: [LEVEL]")
	stale, orphaned := r.Tenant("stale", ""), r.Tenant("orphaned", "")
	r.converge(firstVersion)
	job := r.Object(migrationJob(firstVersion))
	job.SetNamespace("stagger-" + r.Name)
	r.AwaitClass(Ready)
	r.AwaitGone(job.DeepCopy())
	r.operator.stop()
	notice := r.Named("v1", "ConfigMap", job.GetNamespace(), "notice")

	for words, sabotage := range map[string]func(){
		"ran again": func() { r.Must(r.Client.Create(t.Context(), job)) },
		"before its ledger was finalized": func() {
			r.Must(r.Client.DeleteAllOf(t.Context(), &appsv1.Deployment{},
				client.InNamespace(r.Pod(orphaned).Namespace), r.Labels(orphaned)))
		},
		"has not read its ConfigMap": func() {
			r.Patch(r.Named("v1", "ConfigMap", r.Pod(stale).Namespace,
				r.Pod(stale).Spec.Containers[0].EnvFrom[0].ConfigMapRef.Name), "data: {LEVEL: debug}")
		},
		"was repaired": func() {
			for range 2 * repairBurst {
				r.Patch(notice, "data: {text: "+rival+"}")
				r.Patch(notice, "data: {text: hello}")
			}
		},
	} {
		seen := func() bool {
			return slices.ContainsFunc(slices.Concat(r.observer.violations(), r.observer.outstanding(firstVersion)),
				func(v violation) bool {
					return strings.Contains(v.text, words)
				})
		}
		if seen() {
			t.Fatalf("the observer says %q before the sabotage", words)
		}
		sabotage()
		if !seen() {
			t.Errorf("the observer does not say %q: %v", words, r.observer.violations())
		}
	}
}

package integration_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestACRDThatAnotherClassShipsIsNamedAndNotTaken(t *testing.T) {
	owner := parallel(t, "crdowner")
	owner.Publish("1.0.0", Workload{}.String(), ThingCRD("size: {type: integer}"))
	owner.Channel("stable", "1.0.0")
	owner.SetClass("")
	owner.AwaitClass(Ready)

	c := world.Case(t, "crdwanter")
	annotate(owner, crdOf(owner), api.AdoptAnnotation, c.Name)
	c.Publish("1.0.0", Workload{}.String(),
		strings.ReplaceAll(ThingCRD("size: {type: integer}, colour: {type: string}"), "CLASS", owner.Name))
	c.Channel("stable", "1.0.0")
	c.SetClass("adopt: true")
	c.AwaitClass(Stalled(api.ReasonConflict, "belongs to class crdowner", "spec.colour"))
	awaitField(c, crdOf(owner), owner.Name, "metadata", "labels", api.ClassLabel)

	owner.Delete(owner.Class())
	c.AwaitClass(Ready)
	awaitField(c, crdOf(owner), c.Name, "metadata", "labels", api.ClassLabel)
}

func TestTheAdviceOnAStoredVersionWorksWithClientSideApply(t *testing.T) {
	c := parallel(t, "advice")
	c.Publish("1.0.0", Workload{}.String(),
		strings.Replace(ThingCRD("size: {type: integer}"), "name: v1,", "name: v1beta1,", 1))
	c.Publish("1.1.0", Workload{}.String(), thingVersions(true))
	c.Publish("2.0.0", Workload{}.String(), ThingCRD("size: {type: integer}"))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	c.AwaitClass(Ready)
	applyIn := func(version string) {
		c.Eventually(func() error {
			_, err := c.Kubectl(t.Context(), "apiVersion: advice.example.com/"+version+
				"\nkind: Thing\nmetadata: {name: db, namespace: default}\nspec: {size: 1}", "apply", "-f", "-")
			return err
		})
	}
	applyIn("v1beta1")
	c.Channel("stable", "1.1.0")
	awaitVersionLabel(c, crdOf(c), "1.1.0")
	c.Channel("stable", "2.0.0")
	c.AwaitClass(Stalled(api.ReasonCRDChangeRefused, "kubectl apply", "storedVersions", "--subresource status"))

	applyIn("v1")
	kubectl(c, "patch", "crd", crdOf(c).GetName(), "--subresource", "status", "--type", "merge",
		"-p", `{"status":{"storedVersions":["v1"]}}`)
	awaitVersionLabel(c, crdOf(c), "2.0.0")
}

// This test does not run in parallel, because its quota holds for every class.
func TestAPackageThatCannotBeStoredReachesStatus(t *testing.T) {
	c := world.Case(t, "unstored")
	a := fleet(c, "", "a")[0]
	quota := c.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: CLASS, namespace: stagger-system},
  spec: {hard: {secrets: "0"}}}`)
	t.Cleanup(func() { c.Must(client.IgnoreNotFound(c.Client.Delete(context.Background(), quota))) })
	awaitField(c, quota, "0", "status", "hard", "secrets")
	c.Eventually(func() error {
		if c.Client.Create(t.Context(), c.Named("v1", "Secret", "stagger-system", "probe"), client.DryRunAll) == nil {
			return errors.New("the quota is not enforced")
		}
		return nil
	})
	c.Publish("1.1.0", Workload{}.String(), settings)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonSourceUnavailable,
		"version 1.1.0 cannot be stored", "quota"))
	c.Delete(quota)
	c.Await(a, Runs("1.1.0"))
}

func TestAVersionThatCannotBeFetchedBlocksNoOlderOne(t *testing.T) {
	c := parallel(t, "unfetched")
	server, a := serveSource(c)
	files := &fileServer{c: c}
	server.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "1.2.0") {
			w.WriteHeader(http.StatusInternalServerError)
		} else {
			files.ServeHTTP(w, r)
		}
	}, 1)
	c.Release("1.0.0", "1.1.0", "1.2.0")
	c.Await(a, On("1.1.0"))
	c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonSourceUnavailable, "version 1.2.0"))
	server.answerWith(nil, 1)
	c.Await(a, Runs("1.2.0"))
}

func TestARetryAsksAFailingSourceForOnlyAFewVersions(t *testing.T) {
	c := parallel(t, "fewfetches")
	server, a := serveSource(c)
	files := &fileServer{c: c}
	failing := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stable" || strings.Contains(r.URL.Path, "1.0.0") {
			files.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
	server.answerWith(failing, 1)
	c.Release("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0", "1.6.0", "1.7.0", "1.8.0")
	// Each version is asked for once, the oldest of them last.
	c.Eventually(func() error {
		server.mu.Lock()
		defer server.mu.Unlock()
		if !slices.ContainsFunc(server.requests,
			func(r *http.Request) bool { return strings.Contains(r.URL.Path, "1.1.0") }) {
			return errors.New("1.1.0 has not been asked for")
		}
		return nil
	})
	asked := map[string]bool{}
	for _, request := range server.answerWith(failing, 18) {
		if version := regexp.MustCompile(`1\.[1-8]\.0`).FindString(request.URL.Path); version != "" {
			asked[version] = true
		}
	}
	got := slices.Sorted(maps.Keys(asked))
	if !slices.Equal(got, []string{"1.4.0", "1.5.0", "1.6.0", "1.7.0", "1.8.0"}) {
		t.Errorf("the retries ask for %v, want the newest five", got)
	}
	server.answerWith(nil, 1)
	c.Await(a, Runs("1.8.0"))
}

func TestAClassThatKeepsLosingAWriteSaysSo(t *testing.T) {
	c := parallel(t, "racing")
	var conflicts atomic.Bool
	const config = `{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {version: "${VERSION}"}}`
	admit(c, "stagger-racing", "configmaps", config, func(context.Context, admission.Request) admission.Response {
		if !conflicts.Load() {
			return admission.Allowed("")
		}
		response := admission.Errored(http.StatusConflict, errors.New("somebody was quicker"))
		response.Result.Reason = metav1.StatusReasonConflict
		return response
	})
	c.Publish("1.0.0", Workload{}.String(), config)
	c.Publish("1.1.0", Workload{}.String(), config)
	c.Channel("stable", "1.0.0")
	c.SetClass(sharedNamespace)
	c.AwaitClass(Ready)
	conflicts.Store(true)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Is(api.ConditionReconciling, true, api.ReasonRetrying, "ConfigMap", "somebody was quicker"))
	conflicts.Store(false)
	c.AwaitClass(Ready, On("1.1.0"))
}

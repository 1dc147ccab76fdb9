package integration_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func authorityOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// admit serves a mutating webhook for one resource in one namespace, and returns once the API server
// calls it. probe is a manifest of that resource, named probe.
func admit(c *Case, namespace, resource, probe string, handle admission.HandlerFunc) {
	c.T.Helper()
	var probed atomic.Bool
	server := httptest.NewTLSServer(&admission.Webhook{
		Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			if request.Name == "probe" {
				probed.Store(true)
				return admission.Allowed("")
			}
			return handle(ctx, request)
		}),
	})
	c.T.Cleanup(server.Close)
	c.Must(client.IgnoreAlreadyExists(c.Client.Create(c.T.Context(), NamespaceNamed(namespace))))
	configuration := c.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
  metadata: {name: ` + namespace + `}, webhooks: [{
  name: test.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30,
  clientConfig: {url: "` + server.URL + `", caBundle: ` + base64.StdEncoding.EncodeToString(authorityOf(server)) + `},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + namespace + `}},
  rules: [{apiGroups: ["*"], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [` + resource + `]}]}]}`)
	c.T.Cleanup(func() { c.Must(c.Client.Delete(context.Background(), configuration)) })
	c.Eventually(func() error {
		object := c.Object(probe)
		object.SetNamespace(namespace)
		object.SetName("probe")
		if err := c.Client.Create(c.T.Context(), object, client.DryRunAll); err != nil || !probed.Load() {
			return errors.Join(errors.New("the webhook has not been called"), err)
		}
		return nil
	})
}

// injectSidecar adds a container and rewrites an image, as service meshes and registry policies do.
func injectSidecar(request admission.Request) admission.Response {
	var deployment appsv1.Deployment
	if err := json.Unmarshal(request.Object.Raw, &deployment); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	pod := &deployment.Spec.Template.Spec
	if image := &pod.Containers[0].Image; !strings.HasPrefix(*image, "mirror.test/") {
		*image = "mirror.test/" + *image
	}
	if len(pod.Containers) == 1 {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "sidecar", Image: "mirror.test/sidecar"})
	}
	mutated, err := json.Marshal(deployment)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, mutated)
}

func TestWhatAdmissionAddsIsNotDrift(t *testing.T) {
	c := world.Case(t, "mutated")
	var writes atomic.Int32
	const probe = `{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: probe}]}}}}`
	admit(c, "stagger-mutated", "deployments", probe,
		func(_ context.Context, request admission.Request) admission.Response {
			if request.UserInfo.Username == testcluster.OperatorUser && !*request.DryRun {
				writes.Add(1)
			}
			return injectSidecar(request)
		})
	a := running(c, oneNamespace)
	expectRest := func() {
		t.Helper()
		pod, before := c.Pod(a), writes.Load()
		if len(pod.Spec.Containers) != 2 || before == 0 {
			t.Fatalf("the pod has %d containers after %d writes", len(pod.Spec.Containers), before)
		}
		c.Sync(a)
		whileDown(c, func() {})
		c.Sync(a)
		c.StillRuns(a, pod)
		if more := writes.Load() - before; more > 0 {
			t.Errorf("%d more writes of the Deployment", more)
		}
	}
	expectRest()
	expectServed(c, a)
	expectRest()

	// What somebody else adds still is.
	workload := deploymentOf(c, a)
	c.Patch(workload, "spec: {paused: true}")
	awaitField(c, c.Named("apps/v1", "Deployment", workload.Namespace, workload.Name), "<nil>", "spec", "paused")
}

func TestASlowOrFailingWebhookDelaysNoOtherNamespace(t *testing.T) {
	c := parallel(t, "webhook")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, Workload{PodSpec: OwnAccount}.String(), Access)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	const slow, failing, probe = "webhook-slow", "webhook-failing", "{apiVersion: " + rbac + ", kind: Role}"
	var hanging atomic.Int32
	broken, mend := context.WithCancel(t.Context())
	defer mend()
	admit(c, slow, "roles", probe, func(context.Context, admission.Request) admission.Response {
		hanging.Add(1)
		<-broken.Done()
		return admission.Allowed("")
	})
	admit(c, failing, "roles", probe, func(context.Context, admission.Request) admission.Response {
		if broken.Err() == nil {
			return admission.Errored(http.StatusInternalServerError, errors.New("out of order"))
		}
		return admission.Allowed("")
	})
	c.SetContext(slow, "")
	c.SetContext(failing, "")
	c.Await(failing, Is(api.ConditionReady, false, "", "out of order"))
	c.Eventually(func() error {
		if hanging.Load() == 0 {
			return errors.New("no request hangs")
		}
		return nil
	})

	healthy := c.Tenant("healthy", "version: 1.0.0")
	c.Await(healthy, Runs("1.0.0"))
	expectServed(c, healthy)

	mend()
	c.Await(slow, Runs("1.1.0"))
	c.Await(failing, Runs("1.1.0"))
}

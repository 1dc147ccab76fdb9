package chaos_test

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

const defaultLevel, ledgerFinalizer = "info", "example.com/close-ledger"

// publish writes a version with one object of each sort that Stagger treats differently.
func (r *rig) publish(version string, workload scenario.Workload) {
	if workload.Image == "" {
		workload.Image = "${REGISTRY}/played:${VERSION}"
	}
	workload.PodSpec = scenario.OwnAccount
	workload.Container = `envFrom: [{configMapRef: {name: "config-${INSTANCE}"}}]`
	r.Publish(version, workload.String(), scenario.Access, scenario.ThingCRD(""),
		`{apiVersion: stagger.dev/v1alpha1, kind: Package,
  spec: {values: [{name: REGISTRY, default: `+adminsRegistry+`}, {name: LEVEL, default: `+defaultLevel+`}]}}`,
		// This name changes, so that every swap also creates and prunes.
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "settings-`+version+`-${INSTANCE}"}}`,
		// A pod reads this one only when it starts.
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "config-${INSTANCE}"}, data: {LEVEL: "${LEVEL}"}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "data-${INSTANCE}"},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`,
		// The tenant's controller puts a finalizer on its Ledger, and only it takes that off.
		strings.NewReplacer("Thing", "Ledger", "things", "ledgers").Replace(scenario.ThingCRD("")),
		`{apiVersion: CLASS.example.com/v1, kind: Ledger, metadata: {name: own, namespace: "${NAMESPACE}"}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: notice}, data: {text: hello}}`,
		migrationJob(version), guardingWebhook())
}

// migrationJob deletes itself when it has finished. Two versions in a row have the same content.
func migrationJob(release string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
  spec: {ttlSecondsAfterFinished: 0, template: {
  metadata: {annotations: {%s: "true"}},
  spec: {restartPolicy: Never, containers: [{name: main, image: registry.test/migrate, args: [schema-%d]}]}}}}`,
		standin.Finish, version.MustParseSemantic(release).Minor()/2)
}

// guardingWebhook fails closed, and guards its own Deployment and the package's ConfigMaps. Applied
// before its server has a pod, it would refuse that server for ever.
func guardingWebhook() string {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhookServer.Certificate().Raw})
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: CLASS}, webhooks: [{
  name: guard.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
  clientConfig: {url: "` + webhookServer.URL + `", caBundle: "` + base64.StdEncoding.EncodeToString(authority) + `"},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: stagger-CLASS}},
  rules: [{apiGroups: ["", apps], apiVersions: [v1], operations: [CREATE, UPDATE],
    resources: [configmaps, deployments]}]}]}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: webhook}, spec: {selector: {matchLabels: {app: webhook}},
  template: {metadata: {labels: {app: webhook}},
    spec: {containers: [{name: main, image: "registry.test/webhook:${VERSION}"}]}}}}`
}

// webhookServer listens on loopback for as long as the cluster runs, because the classes of earlier tests stay.
var webhookServer *httptest.Server

// serveWebhook answers in place of the webhook's pod, which the stand-in node only plays. It fails
// while no such pod runs.
func serveWebhook(c client.Client) *httptest.Server {
	return httptest.NewTLSServer(&admission.Webhook{
		Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			var pods corev1.PodList
			err := c.List(ctx, &pods, client.InNamespace(request.Namespace), client.MatchingLabels{"app": "webhook"})
			if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
				return pod.Status.Phase == corev1.PodRunning
			}) {
				//nolint:errorlint // It may be nil.
				return admission.Errored(http.StatusServiceUnavailable,
					fmt.Errorf("no pod of the webhook runs (%v)", err))
			}
			return admission.Allowed("")
		}),
	})
}

// playControllers does, for each tenant with a running pod, what its controller would do to its Ledger.
func (r *rig) playControllers() {
	go wait.UntilWithContext(r.T.Context(), func(ctx context.Context) {
		for _, ledger := range r.observer.ledgers((*tenantState).controllerRuns) {
			switch deleted, held := ledger.GetDeletionTimestamp() != nil, len(ledger.GetFinalizers()) > 0; {
			case deleted && held:
				r.patchFinalizers(ctx, ledger, "")
			case !deleted && !held:
				r.patchFinalizers(ctx, ledger, `"`+ledgerFinalizer+`"`)
			}
		}
	}, 50*time.Millisecond)
}

// releaseStrandedLedgers does by hand what a deleted Context's controller cannot do, because it is
// stopped or has no version that works.
func (s *storm) releaseStrandedLedgers() {
	stranded := func(t *tenantState) bool {
		return t.context != nil && t.context.DeletionTimestamp != nil && !t.controllerRuns() &&
			(t.stopped() || isRefused(t.context) || t.context.Spec.Version == brokenVersion || t.hasBrokenPod())
	}
	for _, ledger := range s.observer.ledgers(stranded) {
		s.patchFinalizers(s.T.Context(), ledger, "")
	}
}

// patchFinalizers ignores errors, because its callers look again for as long as the patch is needed.
func (r *rig) patchFinalizers(ctx context.Context, ledger client.Object, finalizers string) {
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "finalizers": [%s]}}`,
		ledger.GetResourceVersion(), finalizers)
	_ = r.Client.Patch(ctx, ledger, client.RawPatch(types.MergePatchType, patch))
}

func (o *observer) ledgers(of func(*tenantState) bool) (ledgers []client.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, t := range o.tenants {
		if t.ledger != nil && of(t) {
			ledgers = append(ledgers, t.ledger.DeepCopyObject().(client.Object))
		}
	}
	return ledgers
}

func (t *tenantState) controllerRuns() bool {
	for _, pod := range t.pods {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			return true
		}
	}
	return false
}

func (t *tenantState) hasBrokenPod() bool {
	for _, pod := range t.pods {
		if pod.Labels[api.VersionLabel] == brokenVersion {
			return true
		}
	}
	return false
}

// judgePackage checks what a single write does to the Job, a Ledger or the ConfigMap that a pod reads.
func (o *observer) judgePackage(c change) {
	namespace := c.object().GetLabels()[api.NamespaceLabel]
	switch object := c.object().(type) {
	case *batchv1.Job:
		if content := object.Spec.Template.Spec.Containers[0].Args[0]; c.before == nil {
			if o.migrations[content] {
				o.report(8, "%s ran again for %s", c.key, content)
			}
			o.migrations[content] = true
		}
	case *corev1.ConfigMap:
		if c.after != nil && strings.HasPrefix(object.Name, "config-") {
			o.tenant(namespace).level = object.Data["LEVEL"]
		}
	case *appsv1.Deployment:
		if t := o.tenants[namespace]; c.deletes() && t != nil && t.ledger != nil && len(t.ledger.GetFinalizers()) > 0 {
			o.report(6, "%s was deleted before its ledger was finalized", c.key)
		}
	default:
		if object.GetObjectKind().GroupVersionKind().Kind != "Ledger" {
			return
		}
		t := o.tenant(object.GetNamespace())
		t.ledger = c.after
		if c.deletes() && t.context != nil && t.context.DeletionTimestamp == nil {
			o.report(6, "%s was deleted, though its Context stays", c.key)
		}
	}
}

// lacksOfPackage says what a tenant whose controller is ready still lacks, or gives "".
func (t *tenantState) lacksOfPackage() string {
	want := cmp.Or(t.context.Spec.Values["LEVEL"], defaultLevel)
	for _, read := range t.levelRead {
		if read != t.level {
			return fmt.Sprintf("has a pod that has not read its ConfigMap: it started with %q, and that is now %q",
				read, t.level)
		}
	}
	switch {
	case t.level != want:
		return fmt.Sprintf("has the level %q in place of %q", t.level, want)
	case t.ledger == nil || t.ledger.GetDeletionTimestamp() != nil || len(t.ledger.GetFinalizers()) == 0:
		return "has no ledger that its controller has taken on"
	}
	return ""
}

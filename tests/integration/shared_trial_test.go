package integration_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// guardServer allows everything under /allows and nothing under /denies. It has no other path.
func guardServer(c *Case) *httptest.Server {
	routes := http.NewServeMux()
	for path, response := range map[string]admission.Response{
		"/allows": admission.Allowed(""), "/denies": admission.Denied("not this one"),
	} {
		routes.Handle(path, &admission.Webhook{
			Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
				return response
			}),
		})
	}
	server := httptest.NewTLSServer(routes)
	c.T.Cleanup(server.Close)
	return server
}

func clientConfig(server *httptest.Server, path string) string {
	return fmt.Sprintf("clientConfig: {url: %q, caBundle: %s}",
		server.URL+path, base64.StdEncoding.EncodeToString(authorityOf(server)))
}

// guardOfThings has one webhook that is called for an operation on the case's Things, and one that fails open.
func guardOfThings(server *httptest.Server, path, operation string) string {
	common := clientConfig(server, path) + `, admissionReviewVersions: [v1], sideEffects: None,
    rules: [{apiGroups: [CLASS.example.com], apiVersions: [v1], operations: [` + operation + `], resources: ["*/*"]}]`
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: CLASS},
  webhooks: [{name: check.example.com, ` + common + `},
    {name: open.example.com, failurePolicy: Ignore, ` + common + `}]}`
}

func awaitSharedVersion(c *Case, version string, words ...string) (class *api.ControllerClass) {
	c.T.Helper()
	c.Eventually(func() error {
		class = c.Class()
		err := c.Get(class)
		message := class.Status.SharedVersionMessage
		if class.Status.SharedVersion != version || (message == "") != (len(words) == 0) ||
			slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(message, word) }) {
			return errors.Join(fmt.Errorf("the shared version is %s: %q", class.Status.SharedVersion, message), err)
		}
		return nil
	})
	return class
}

func TestAWebhookThatCannotBeCalledGoesBackAndHaltsItsVersion(t *testing.T) {
	for _, operation := range []string{"UPDATE", "CREATE"} {
		t.Run(operation, func(t *testing.T) {
			c := parallel(t, "uncallable-"+strings.ToLower(operation))
			server := guardServer(c)
			for version, path := range map[string]string{"1.0.0": "/allows", "1.1.0": "/missing", "1.2.0": "/denies"} {
				c.Publish(version, Workload{}.String(), ThingCRD(""), guardOfThings(server, path, operation))
			}
			c.Channel("stable", "1.0.0")
			c.SetClass("")
			a := c.Tenant("a", "")
			c.Await(a, Runs("1.0.0"))
			create(c, thingIn(c, a))
			guard := c.Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", c.Name)

			c.Channel("stable", "1.0.0", "1.1.0")
			awaitVersionLabel(c, guard, "1.1.0")
			applied := time.Now()
			awaitVersionLabel(c, guard, "1.0.0")
			if took := time.Since(applied); took > 30*time.Second {
				t.Errorf("the broken webhook was in place for %s", took)
			}
			c.AwaitClass(Stalled(api.ReasonHalted, "1.1.0", "webhook check.example.com", "cannot be called"))

			// A denial of a tenant's object shows that the webhook can be called.
			c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
			c.Await(a, Runs("1.2.0"))
			ranVersions(c, a, "1.0.0", "1.2.0")
			untested := awaitSharedVersion(c, "1.2.0").Status.UntestedWebhooks
			if len(untested) == 0 || !strings.Contains(untested[0], "open.example.com") {
				t.Errorf("untested are %q", untested)
			}
		})
	}
}

func TestAWebhookThatDeniesTheProbeHaltsItsVersion(t *testing.T) {
	c := parallel(t, "deniesprobe")
	server := guardServer(c)
	c.Publish("1.0.0", Workload{}.String(), ThingCRD(""))
	c.Publish("1.1.0", Workload{}.String(), ThingCRD(""), guardOfThings(server, "/denies", "CREATE"))
	c.Channel("stable", "1.0.0")
	c.SetClass(`rollout: {checks: {probe: {objects: [
  {apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: "${PROBE}"}}]}}}`)
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonHalted, "denies the probe's Thing", "not this one"))
	c.AwaitGone(c.Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", c.Name))
	ranVersions(c, a, "1.0.0")
}

func TestAConversionWebhookThatCannotBeCalledHaltsItsVersion(t *testing.T) {
	c := parallel(t, "converts")
	crd := ThingCRD("") + `
  - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}`
	c.Publish("1.0.0", Workload{}.String(), crd)
	c.Publish("1.1.0", Workload{}.String(), crd+`
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], `+
		clientConfig(guardServer(c), "/missing")+`}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	create(c, thingIn(c, a))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonHalted, "conversion webhook of CRD things."))
	c.AwaitExists(c.Named("CLASS.example.com/v1beta1", "Thing", a, "one"))
	ranVersions(c, a, "1.0.0")
}

// awaitJobPod gives the running pod of the case's shared Job, other than the one with the given UID.
func awaitJobPod(c *Case, not types.UID) (pod *corev1.Pod) {
	c.T.Helper()
	c.Eventually(func() error {
		var pods corev1.PodList
		c.Must(c.Client.List(c.T.Context(), &pods, client.InNamespace("stagger-"+c.Name),
			client.HasLabels{batchv1.JobNameLabel}))
		for _, found := range pods.Items {
			if found.UID != not && found.Status.Phase == corev1.PodRunning {
				pod = &found
				return nil
			}
		}
		return errors.New("the Job has no pod")
	})
	return pod
}

func TestASharedJobDecidesAboutItsVersion(t *testing.T) {
	for name, downgradeTo := range map[string]string{"jobback": "", "jobstays": ">=1.1.0"} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, name)
			c.Publish("1.0.0", Workload{}.String(), sharedRole("get"))
			c.Publish("1.1.0", Workload{}.String(), sharedRole("get"),
				strings.Replace(sharedJob("migrate"), "spec: {", "spec: {backoffLimit: 0, ", 1),
				fmt.Sprintf("{apiVersion: stagger.dev/v1alpha1, kind: Package, spec: {downgradeTo: %q}}", downgradeTo))

			c.Channel("stable", "1.0.0")
			c.SetClass("")
			a := c.Tenant("a", "")
			c.Await(a, Runs("1.0.0"))

			c.Channel("stable", "1.0.0", "1.1.0")
			first := awaitJobPod(c, "")
			c.AwaitClass(Waits(api.ReasonRollingOut, "Job stagger-"+name+"/migrate to finish"))
			c.Must(c.Client.Status().Patch(t.Context(), first,
				client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Failed"}}`))))
			c.AwaitClass(Stalled(api.ReasonHalted, "migrate failed", "backoff limit"))
			job := c.Named("batch/v1", "Job", "stagger-CLASS", "migrate")
			c.AwaitGone(job)
			if downgradeTo == "" {
				awaitSharedVersion(c, "1.0.0")
			} else {
				awaitSharedVersion(c, "1.1.0", "is halted", "downgradeTo")
			}

			annotate(c, c.Class(), api.RetryAnnotation, "again")
			second := awaitJobPod(c, first.UID)
			ranVersions(c, a, "1.0.0")
			annotate(c, second, standin.Finish, `"true"`)
			c.Await(a, Runs("1.1.0"))
			c.AwaitGone(job)
		})
	}
}

func TestAnExcludedVersionLeavesTheSharedObjectsDespiteAPause(t *testing.T) {
	c := parallel(t, "leaves")
	c.Publish("1.0.0", Workload{}.String(), sharedRole("get"))
	c.Publish("2.0.0", Workload{}.String(), sharedRole("list"), sharedWorkload("two"))
	c.Channel("stable", "1.0.0", "2.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("2.0.0"))
	c.SetContext(a, "paused: true")
	c.Await(a, Paused)

	c.Channel("stable", "1.0.0")
	awaitSharedVersion(c, "2.0.0", "no longer released", a)
	c.AwaitClass(Is(api.ConditionReady, true, "", "still those of version 2.0.0"))
	c.SetClass(`allowedVersions: "<2"`)
	awaitSharedVersion(c, "1.0.0")
	c.AwaitGone(sharedDeployment(c))
	awaitVerbs(c, "get", "list")
}

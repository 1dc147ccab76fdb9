package integration_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

const watchesTenant = `helm: {values: {watchNamespace: "${NAMESPACE}"}}`

func withTemplate(files map[string]string, template string) map[string]string {
	files["templates/extra.yaml"] = template
	return files
}

func storedRenders(c *Case) (names []string) {
	c.T.Helper()
	var list corev1.SecretList
	c.Must(c.Client.List(c.T.Context(), &list, client.InNamespace("stagger-system"),
		client.MatchingLabels{"stagger.dev/blob": "render"}))
	for _, secret := range list.Items {
		if strings.HasPrefix(secret.Name, "render."+c.Name+".") {
			names = append(names, secret.Name)
		}
	}
	return names
}

func awaitStoredRenders(c *Case, want int) {
	c.T.Helper()
	c.Eventually(func() error {
		if names := storedRenders(c); len(names) != want {
			return fmt.Errorf("the stored renders are %v, want %d", names, want)
		}
		return nil
	})
}

func TestChartFromARepository(t *testing.T) {
	c := parallel(t, "chartrepo")
	repository, source := c.ChartRepository("example")
	for _, version := range []string{"0.9.0", "1.0.0", "1.1.0", "1.2.0-rc.1", "2.0.0"} {
		repository.Publish("example", version, chartrepo.Pack(c.PlayedChart(version)))
	}
	c.SetClass(fmt.Sprintf(`{source: %s, allowedVersions: "<2.0.0", %s}`, source, watchesTenant))
	a, b := c.Tenant("a", ""), c.Tenant("b", "")
	c.Await(a, Runs("1.1.0"))
	c.Await(b, Runs("1.1.0"))
	if got := repository.Downloads(); !slices.Equal(got, []string{"/example-1.1.0.tgz"}) {
		t.Errorf("downloaded %v, want only the version that runs", got)
	}
	if ofA, ofB := c.Pod(a).Namespace, c.Pod(b).Namespace; ofA == ofB || !strings.HasPrefix(ofA, "stagger-"+a+"-") {
		t.Errorf("the copies run in %s and %s", ofA, ofB)
	}
	awaitStoredRenders(c, 1)

	untouched := c.Pod(b)
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	c.StillRuns(b, untouched)
	awaitStoredRenders(c, 2)

	c.Delete(c.ContextIn(a))
	c.Delete(c.ContextIn(b))
	c.Delete(c.Class())
	awaitNothingLeft(c, a)
	awaitStoredRenders(c, 0)
}

func TestChartWithOverridesAndTenantValues(t *testing.T) {
	c := parallel(t, "chartvalues")
	// The hash of the namespace is what no placeholder can give.
	c.PublishFiles("1.0.0",
		withTemplate(c.PlayedChart("1.0.0"), `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra},
  data: {hash: "{{ sha256sum .Values.watchNamespace }}", size: "{{ .Values.size }}",
    note: "{{ tpl .Values.note . }}", loud: "{{ upper .Values.loud }}"}}`))
	c.Channel("stable", "1.0.0")
	c.SetClass(`
helm: {values: {watchNamespace: "${NAMESPACE}", size: 1, note: "${NOTE}", loud: "${LOUD}"}}
values: {NOTE: none, LOUD: quiet}
tenantValues: [NOTE, LOUD]
overrides: [{namespaces: [CLASS-big], helm: {values: {size: 8}}}]`)
	const note = "{{ fail \"ran\" }}\"}}\n---\nkind: Secret ${NAMESPACE}"
	const number = "123"
	c.SetContext(number, fmt.Sprintf("values: {NOTE: %q}", note))
	big, shouting := c.Tenant("big", ""), c.Tenant("loud", "values: {LOUD: hey}")

	for namespace, want := range map[string][2]string{number: {"1", note}, big: {"8", "none"}} {
		c.Await(namespace, Runs("1.0.0"))
		extra := c.Named("v1", "ConfigMap", c.Pod(namespace).Namespace, "extra")
		awaitField(c, extra, want[0], "data", "size")
		awaitField(c, extra, want[1], "data", "note")
		awaitField(c, extra, fmt.Sprintf("%x", sha256.Sum256([]byte(namespace))), "data", "hash")
		c.Must(c.Get(c.Named(rbac, "RoleBinding", namespace, c.Name)))
	}
	c.Await(shouting, Stalled(api.ReasonRenderFailed, "the chart changes or drops the value of LOUD"))
}

func TestChartThatFailsACheckIsRefusedUntilItsValuesAreRight(t *testing.T) {
	c := parallel(t, "chartcheck")
	files := c.PlayedChart("1.0.0")
	files["values.yaml"] = "{image: {repository: registry.test/played}, resources: {limits: {memory: 1Gi}}}"
	c.PublishFiles("1.0.0", files)
	c.Channel("stable", "1.0.0")
	c.SetClass("helm: {}")
	a := c.Tenant("a", "")
	c.AwaitClass(Stalled(api.ReasonInvalidPackage, "no right in the tenant's namespace"))
	awaitStoredRenders(c, 0)

	c.SetClass(`helm: {values: {watchNamespace: "${NAMESPACE}", resources: {limits: null}}}`)
	c.Await(a, Runs("1.0.0"))
	if limits := c.Pod(a).Spec.Containers[0].Resources.Limits; len(limits) > 0 {
		t.Errorf("null did not remove the chart's default %v", limits)
	}
}

func TestEndlessChartFailsOnlyItsOwnVersion(t *testing.T) {
	c := parallel(t, "chartendless")
	c.PublishFiles("1.0.0", c.PlayedChart("1.0.0"))
	c.PublishFiles("1.1.0", withTemplate(c.PlayedChart("1.1.0"), `{{ repeat 8000000000 "x" }}`))
	c.PublishFiles("1.2.0", c.PlayedChart("1.2.0"))
	c.Channel("stable", "1.0.0")
	c.SetClass(watchesTenant)
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)

	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonInvalidPackage, "1.1.0", "more than 512 MiB of memory"))
	c.StillRuns(a, pod)
	c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
	c.Await(a, Runs("1.2.0"))
}

// The chart shows whether it was rendered again, because the cluster gains an API that it looks for.
func TestChartRendersTheSameAfterARestart(t *testing.T) {
	c := world.Case(t, "chartstored")
	c.PublishFiles("1.0.0",
		withTemplate(c.PlayedChart("1.0.0"), `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra},
  data: {things: "{{ .Capabilities.APIVersions.Has "CLASS.example.com/v1/Thing" }}",
    apps: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}"}}`))
	c.Channel("stable", "1.0.0")
	c.SetClass(watchesTenant + "\n" + `overrides: [{namespaces: [CLASS-b], helm: {values: {logLevel: debug}}}]`)
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)
	extra := c.Named("v1", "ConfigMap", pod.Namespace, "extra")
	awaitField(c, extra, "true", "data", "apps")

	world.KillOperator()
	c.Apply(ThingCRD(""))
	applyCustom(c, "{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: one, namespace: CLASS-a}}")
	c.Delete(extra)
	c.Must(world.StartOperator(t.Context()))
	awaitField(c, extra, "false", "data", "things")
	c.StillRuns(a, pod)

	b := c.Tenant("b", "")
	c.Await(b, Runs("1.0.0"))
	awaitField(c, c.Named("v1", "ConfigMap", c.Pod(b).Namespace, "extra"), "false", "data", "things")
}

func TestPlainClassBecomesAChart(t *testing.T) {
	c := parallel(t, "chartswitch")
	const ownNamespace = "controllerNamespace: stagger-${INSTANCE}\n"
	a := running(c, ownNamespace)
	pod := c.Pod(a)
	warnings := strings.Join(c.AwaitClass(Ready).Status.Warnings, "\n")
	if !strings.Contains(warnings, "no right in the tenant's namespace ${NAMESPACE}") {
		t.Errorf("the plain package's warnings are %q", warnings)
	}
	c.SetClass(ownNamespace + watchesTenant)
	c.PublishFiles("2.0.0", c.PlayedChart("2.0.0"))
	c.Channel("stable", "1.0.0", "2.0.0")
	if warnings := c.AwaitClass(On("2.0.0")).Status.Warnings; len(warnings) > 0 {
		t.Errorf("the chart's warnings are %q", warnings)
	}
	c.Await(a, Runs("1.0.0"))
	c.StillRuns(a, pod)
	c.SetContext(a, "")
	c.Await(a, Runs("2.0.0"))
}

func TestChartClassesThatTheSchemaRefuses(t *testing.T) {
	c := parallel(t, "chartschema")
	c.SetClass("paused: true")
	for spec, want := range map[string]string{
		"{helm: {}}":                       "",
		"{controllerNamespace: elsewhere}": "controllerNamespace is immutable",
		"{controllerNamespace: stagger-chartschema, helm: {}}":                "",
		"{controllerNamespace: stagger-chartschema, helm: {values: [a]}}":     "spec.helm.values",
		"{controllerNamespace: stagger-chartschema, helm: {}, kustomize: {}}": "either a chart or a kustomize base",
		`{controllerNamespace: stagger-chartschema, ` +
			`source: {url: "https://127.0.0.1", chart: x}}`: "needs allowedVersions",
	} {
		_, err := c.Kubectl(t.Context(), "", "patch", "controllerclass", c.Name, "--dry-run=server",
			"--type=merge", "-p", "spec: "+spec)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

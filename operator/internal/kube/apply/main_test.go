package apply

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

var world *scenario.World

func TestMain(m *testing.M) { os.Exit(scenario.MainWithoutOperator(m, &world)) }

// fixture is an Applier on a real API server, with a class and a namespace that have one name.
type fixture struct {
	*scenario.Case
	applier *Applier
}

func newFixture(t *testing.T, name string) fixture {
	t.Parallel()
	return anotherFixture(t, name)
}

// anotherFixture is for a test that has one already, and so runs in parallel.
func anotherFixture(t *testing.T, name string) fixture {
	c := world.Case(t, name)
	api, err := client.NewWithWatch(c.Config, client.Options{FieldOwner: FieldManager})
	c.Must(err)
	index := NewIndex(api, discovery.NewDiscoveryClientForConfigOrDie(c.Config), v1alpha1.ClassLabel,
		func(*inventory.Live) {})
	index.Start(t.Context())
	c.Must(api.Create(t.Context(), scenario.NamespaceNamed(name)))
	return fixture{c, New(index)}
}

// request is for the class's shared object, as the API server has it now.
func (f fixture) request(text string) Request {
	f.T.Helper()
	manifest := f.Object(text)
	manifest.SetLabels(map[string]string{v1alpha1.ClassLabel: f.Name})
	entry := inventory.Describe([]*unstructured.Unstructured{manifest})[0]
	entry.Applied = true
	live, err := f.applier.Lookup(f.T.Context(), entry.Ref)
	f.Must(err)
	return Request{
		Ownership: inventory.Ownership{Owner: inventory.Owner{Class: f.Name}, Adopt: true},
		Entry:     entry,
		Manifest:  manifest,
		Live:      live,
	}
}

// try makes a dry run and then the write, as the reconcilers do.
func (f fixture) try(request Request) (Result, error) {
	check := request
	check.DryRun = true
	if _, err := f.applier.Apply(f.T.Context(), check); err != nil {
		return Result{}, fmt.Errorf("dry run: %w", err)
	}
	return f.applier.Apply(f.T.Context(), request)
}

func (f fixture) apply(text string) Result {
	f.T.Helper()
	result, err := f.try(f.request(text))
	f.Must(err)
	return result
}

// define creates a CRD, and waits until its objects can be written.
func (f fixture) define(crd, sample string) {
	f.T.Helper()
	f.Apply(crd)
	f.Eventually(func() error { return f.Client.Create(f.T.Context(), f.Object(sample), client.DryRunAll) })
}

// field prints a field of the live object, given as a dotted path. A missing one prints as <nil>.
func (f fixture) field(text, path string) string {
	f.T.Helper()
	object := f.Object(text)
	f.Must(f.Get(object))
	content, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	return fmt.Sprint(content)
}

func (f fixture) expect(text, path, want string) {
	f.T.Helper()
	if got := f.field(text, path); got != want {
		f.T.Errorf("%s is %s, want %s", path, got, want)
	}
}

func object(apiVersion, kind, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: it, namespace: CLASS}, %s}",
		apiVersion, kind, fields)
}

func workload(kind, spec, pod, container string) string {
	return object("apps/v1", kind, fmt.Sprintf(`spec: {selector: {matchLabels: {app: it}},
  template: {metadata: {labels: {app: it}}, spec: {containers: [{name: main, %s}], %s}}, %s}`, container, pod, spec))
}

func webhooks(names ...string) string {
	var entries []string
	for _, name := range names {
		entries = append(entries, `{name: `+name+`.example.com, admissionReviewVersions: [v1], sideEffects: None,
  clientConfig: {service: {name: none, namespace: CLASS}},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: CLASS}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]}`)
	}
	return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: CLASS},
  webhooks: [` + strings.Join(entries, ", ") + `]}`
}

package render

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/channel"
)

func settingsFrom(t testing.TB, spec string) Settings {
	t.Helper()
	class := &v1alpha1.ControllerClass{}
	class.Name = "example"
	if err := yaml.UnmarshalStrict([]byte(spec), &class.Spec); err != nil {
		t.Fatal(err)
	}
	return SettingsOf(class)
}

// sideBySide runs all copies in one namespace, unless the spec names another.
func sideBySide(t testing.TB, spec string) Settings {
	t.Helper()
	settings := settingsFrom(t, spec)
	if !strings.Contains(spec, "controllerNamespace") {
		settings.ControllerNamespace = "stagger-example"
		settings.SharedNamespace = "stagger-example"
		settings.NamespaceByDefault = false
	}
	return settings
}

// compileWith compiles the test package together with more documents.
func compileWith(t testing.TB, spec string, more ...string) (*Template, error) {
	t.Helper()
	return Compile(testPackage(t, more...), "1.2.3+b", sideBySide(t, spec), nil)
}

func testPackage(t testing.TB, more ...string) *channel.Package {
	t.Helper()
	base, err := os.ReadFile("testdata/package.yaml")
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := channel.ParsePackage(map[string]string{
		"base.yaml": string(base),
		"more.yaml": strings.Join(more, "\n---\n"),
	})
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func mustCompile(t testing.TB, spec string, more ...string) *Template {
	t.Helper()
	template, err := compileWith(t, spec, more...)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func mustRender(t testing.TB, template *Template, tenant Tenant) []*unstructured.Unstructured {
	t.Helper()
	objects, err := template.Tenant(tenant)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func asYAML(t testing.TB, objects ...*unstructured.Unstructured) string {
	t.Helper()
	var out strings.Builder
	for _, obj := range objects {
		data, err := yaml.Marshal(obj.Object)
		if err != nil {
			t.Fatal(err)
		}
		out.WriteString("---\n" + string(data))
	}
	return out.String()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// object writes a document from its kind, its metadata and its other fields.
func object(apiVersion, kind, metadata, rest string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {" + metadata + "}\n" + rest
}

const (
	ownName  = `name: "x-${INSTANCE}"`
	podsSpec = `selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, ` +
		`spec: {containers: [{name: c, image: i}]}}`
)

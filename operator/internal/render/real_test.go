package render

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/pkg/channel"
)

const configConnector = "../../../../shared/real/config-connector"

func realFiles(t testing.TB, glob string) map[string]string {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(configConnector, glob))
	if len(names) == 0 {
		t.Skip("needs a copy of Config Connector's channel in ../shared/real/config-connector")
	}
	files := map[string]string{}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(name)] = string(data)
	}
	return files
}

func realVersion(t testing.TB, version string) map[string]string {
	t.Helper()
	return realFiles(t, "channels/packages/configconnector/"+version+"/namespaced/*.yaml")
}

func compileReal(t testing.TB, files map[string]string, version string) *Template {
	t.Helper()
	pkg, err := channel.ParsePackage(files)
	if err != nil {
		t.Fatal(err)
	}
	template, err := Compile(pkg, version,
		settingsFrom(t, "{controllerNamespace: cnrm-system, values: {PROJECT_ID: my-project}}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func TestConfigConnector(t *testing.T) {
	for _, version := range []string{"1.126.0", "1.148.0", "1.154.0", "1.155.0"} {
		template := compileReal(t, realVersion(t, version), version)
		if shared, _ := template.Shared(); (len(shared) > 0) != (version == "1.148.0") {
			t.Errorf("%s has %d shared objects", version, len(shared))
		}
		for _, namespace := range []string{"team-a", "123", "true"} {
			objects := mustRender(t, template, Tenant{Namespace: namespace})
			last := objects[len(objects)-1]
			if len(objects) != 7 || last.GetName() != "cnrm-controller-manager-"+namespace ||
				podLabels(last)["cnrm.cloud.google.com/scoped-namespace"] != namespace ||
				strings.Contains(asYAML(t, objects...), "${") {
				t.Errorf("%s in %s:\n%s", version, namespace, asYAML(t, objects...))
			}
		}
		_, err := template.Tenant(Tenant{Namespace: strings.Repeat("n", 63)})
		wantError(t, err, "use a shorter namespace")
	}
}

// largePackage has 600 CRDs and over 12 MB, as the whole of Config Connector has.
func largePackage(t testing.TB) map[string]string {
	t.Helper()
	files, bucket := realVersion(t, "1.155.0"), realFiles(t, "crds/storagebuckets*")["storagebuckets.storage.yaml"]
	var crds strings.Builder
	for i := range 600 {
		crds.WriteString("\n---\n" + strings.ReplaceAll(bucket, "storage.cnrm", fmt.Sprintf("storage%d.cnrm", i)))
	}
	files["crds.yaml"] = crds.String()
	return files
}

func TestLargePackage(t *testing.T) {
	template := compileReal(t, largePackage(t), "1.155.0")
	if len(template.CRDs()) != 600 || len(template.Manages()) != 600 {
		t.Errorf("%d CRDs, %d managed kinds", len(template.CRDs()), len(template.Manages()))
	}
}

func BenchmarkLargePackage(b *testing.B) {
	files := largePackage(b)
	for b.Loop() {
		compileReal(b, files, "1.155.0")
	}
}

func BenchmarkTenant(b *testing.B) {
	template := compileReal(b, realVersion(b, "1.148.0"), "1.148.0")
	for b.Loop() {
		mustRender(b, template, Tenant{Namespace: "team-a"})
	}
}

package install

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestKustomizeBaseIsTheManifest(t *testing.T) {
	need(t, "kustomize")
	diff := cmp.Diff(parse(t, run(t, "scripts/manifest")), parse(t, run(t, "kustomize", "build", "config")))
	if diff != "" {
		t.Errorf("config/kustomization.yaml differs from the files beside it (-files +kustomize):\n%s", diff)
	}
}

func TestChartIsTheManifest(t *testing.T) {
	need(t, "helm")
	compareWithChart(t, parse(t, run(t, "scripts/manifest")), renderChart(t, "stagger-system"))
}

func TestChartAndOverlayAgreeOnNamespaceAndImage(t *testing.T) {
	need(t, "helm", "kustomize")
	overlay := t.TempDir()
	base, err := filepath.Rel(realPath(t, overlay), realPath(t, filepath.Join(testcluster.RepoRoot(), "config")))
	if err != nil {
		t.Fatal(err)
	}
	kustomization := fmt.Sprintf(`{"namespace": "platform", "resources": [%q],
		"images": [{"name": "stagger.local/stagger-operator", "newName": "registry.example.com/op",
		  "newTag": "v1.2.3"}],
		"patches": [{"target": {"kind": "Deployment"}, "patch": %q}]}`, base,
		`[{"op": "replace", "path": "/spec/template/spec/containers/0/args/0",
		  "value": "--proxy-image=registry.example.com/stagger-proxy:v1.2.3"}]`)
	if err := os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization), 0o600); err != nil {
		t.Fatal(err)
	}
	compareWithChart(t, parse(t, run(t, "kustomize", "build", overlay)),
		renderChart(t, "platform", "--set", "image.repository=registry.example.com/op,image.tag=v1.2.3"))
}

func TestManifestTakesAnImage(t *testing.T) {
	const image = "registry.example.com:5000/platform/stagger-operator:v1.2.3"
	deployment := typed[appsv1.Deployment](t, parse(t, run(t, "scripts/manifest", image)), operator)
	if got := deployment.Spec.Template.Spec.Containers[0].Image; got != image {
		t.Errorf("image %q, want %q", got, image)
	}
	if out, err := try(t, "scripts/manifest", "two words"); err == nil || out != "" {
		t.Errorf("a malformed image gave error %v and %d bytes to apply", err, len(out))
	}
}

// compareWithChart allows the two differences that let an uninstall lose nothing.
func compareWithChart(t *testing.T, want, rendered objects) {
	t.Helper()
	for key, object := range want {
		switch object.GetKind() {
		case "Namespace":
			delete(want, key)
		case "CustomResourceDefinition":
			annotations := object.GetAnnotations()
			annotations["helm.sh/resource-policy"] = "keep"
			object.SetAnnotations(annotations)
		}
	}
	if diff := cmp.Diff(want, rendered); diff != "" {
		t.Errorf("%s differs from config/crd, rbac and manager (-files +chart):\n%s", chart, diff)
	}
}

func realPath(t *testing.T, path string) string {
	t.Helper()
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

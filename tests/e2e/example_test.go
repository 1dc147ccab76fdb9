//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"
)

// With no operator involved, a failure here points at the images or the cluster.
func TestExampleControllerAlone(t *testing.T) {
	reportOnFailure(t, defaultNamespace)
	const folder = "channels/packages/example/1.1.0/"
	kubectl(t, "create namespace alone")
	kubectl(t, "label namespace alone pod-security.kubernetes.io/enforce=restricted")
	kubectl(t, "apply -f "+folder+"shared.yaml")
	await(t, "crd/widgets.example.stagger.dev", "condition=Established")

	manifest, err := os.ReadFile(folder + "controller.yaml")
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]string{
		"NAMESPACE":            "alone",
		"CONTROLLER_NAMESPACE": "alone",
		"INSTANCE":             "alone",
		"VERSION":              "1.1.0",
		"LOG_LEVEL":            "info",
	}
	expanded := os.Expand(string(manifest), func(name string) string { return values[name] })
	if _, err := tryKubectl(expanded, "-n alone apply -f -"); err != nil {
		t.Fatal(err)
	}
	await(t, "-n alone deployment/example-alone", "condition=Available")
	applyWidget(t, "alone", "real")
	awaitWidget(t, "alone", "controllerVersion", "1.1.0")
	await(t, "-n alone configmap/hello", "jsonpath={.data.message}=real")
	kubectl(t, "-n alone delete widget hello --timeout 1m")

	// The stand-in node uses these words.
	const image = "stagger.local/example-controller:missing"
	kubectl(t, "-n alone set image deployment/example-alone controller="+image)
	awaitOutput(t, "-n alone get pods -o jsonpath={..waiting.message}",
		`Back-off pulling image "`+image+`": ErrImagePull: `)
	reason := kubectl(t, "-n alone get pods -o jsonpath={..waiting.reason}")
	if !strings.Contains(reason, "ImagePull") {
		t.Errorf("reason %q, want ImagePullBackOff or ErrImagePull", reason)
	}

	// The operator would take these for somebody else's.
	kubectl(t, "delete namespace alone --timeout 2m")
	kubectl(t, "delete -f "+folder+"shared.yaml --timeout 1m")
}

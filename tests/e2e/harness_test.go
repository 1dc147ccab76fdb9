//go:build e2e

// Package e2e runs Stagger as pods on a real kubelet, to check that the stand-in node
// of the other tests, and docs/install.md, tell the truth. Run it with "make e2e".
package e2e

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"
)

const timeout = 3 * time.Minute

func TestMain(m *testing.M) {
	// Without this check, a plain "go test" would install Stagger into the developer's own cluster.
	if os.Getenv("CLUSTER_DIR") == "" || os.Getenv("E2E_IMAGES") == "" {
		log.Fatal(`run these tests with "make e2e"`)
	}
	archives, err := filepath.Glob(filepath.Join(os.Getenv("E2E_IMAGES"), "*", "*.tar"))
	if err != nil {
		log.Fatal(err)
	}
	for _, archive := range archives {
		if out, err := exec.Command("ctr", "-n", "k8s.io", "images", "import", archive).CombinedOutput(); err != nil {
			log.Fatalf("importing %s: %v\n%s", archive, err, out)
		}
	}
	// Without a logger, the first client that is made after half a minute prints a stack trace.
	controllerlog.SetLogger(logr.Discard())
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// needCondaImage skips a test whose image scripts/e2e could not build.
func needCondaImage(t testing.TB, name string) {
	if found, _ := filepath.Glob(filepath.Join(os.Getenv("E2E_IMAGES"), "*", name+"_*.tar")); len(found) == 0 {
		t.Skipf("there is no image of %s; building it needs micromamba", name)
	}
}

// tryKubectl splits command at spaces, so no argument may hold one.
func tryKubectl(stdin, command string) (string, error) {
	cmd := exec.Command("kubectl", strings.Fields(command)...)
	cmd.Stdin = strings.NewReader(stdin)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", command, err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func kubectl(t testing.TB, command string) string {
	t.Helper()
	out, err := tryKubectl("", command)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func apply(t testing.TB, manifest string) {
	t.Helper()
	if _, err := tryKubectl(manifest, "apply --server-side --force-conflicts -f -"); err != nil {
		t.Fatal(err)
	}
}

// awaitMatch repeats a command until it succeeds with an output that matches, and returns that.
func awaitMatch(t testing.TB, command, want string, matches func(out string) bool) string {
	t.Helper()
	var out string
	var lastErr error
	err := wait.PollUntilContextTimeout(t.Context(), 250*time.Millisecond, timeout, true,
		func(context.Context) (bool, error) {
			out, lastErr = tryKubectl("", command)
			return lastErr == nil && matches(out), nil
		})
	if err != nil {
		t.Fatalf("kubectl %s: got %q and error %v, want %s", command, out, lastErr, want)
	}
	return out
}

func awaitOutput(t testing.TB, command, want string) string {
	t.Helper()
	return awaitMatch(t, command, fmt.Sprintf("%q", want), func(out string) bool { return strings.Contains(out, want) })
}

func awaitNone(t testing.TB, command string) {
	t.Helper()
	awaitMatch(t, command, "nothing", func(out string) bool { return out == "" })
}

func await(t testing.TB, object, condition string) {
	t.Helper()
	awaitOutput(t, "wait --timeout 5s "+object+" --for "+condition, "condition met")
}

func reportOnFailure(t testing.TB, operatorNamespace string) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, command := range []string{
			"get pods -A",
			"get events -A --field-selector type=Warning,reason!=MissingClusterDNS",
			"get controllerclasses,ctx -A -o yaml",
			"-n " + operatorNamespace + " logs -l app.kubernetes.io/component=operator --tail 50",
		} {
			out, err := tryKubectl("", command)
			t.Logf("kubectl %s (error: %v)\n%s", command, err, out)
		}
	})
}

func applyWidget(t testing.TB, namespace, message string) {
	t.Helper()
	apply(t, fmt.Sprintf(`{"apiVersion": "example.stagger.dev/v1alpha1", "kind": "Widget",
		"metadata": {"name": "hello", "namespace": %q}, "spec": {"message": %q}}`, namespace, message))
}

func awaitWidget(t testing.TB, namespace, field, want string) {
	t.Helper()
	await(t, "-n "+namespace+" widget/hello", "jsonpath={.status."+field+"}="+want)
}

func clientConfig(t testing.TB) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(t, err)
	config.QPS = -1
	return config
}

func newClients(t testing.TB) kubernetes.Interface {
	clients, err := kubernetes.NewForConfig(clientConfig(t))
	must(t, err)
	return clients
}

// Package chaos_test runs the operator's program through a proxy that injects faults, while an
// observer checks the promises. docs/dev/testing.md lists both. The tests take turns with one cluster.
package chaos_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

var (
	world          *scenario.World
	operatorBinary string

	long = os.Getenv("STAGGER_CHAOS") == "long"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard()) // the test's own clients complain of each restart of the API server
	os.Exit(scenario.Main(m, func(w *scenario.World) error {
		world, operatorBinary = w, filepath.Join(w.Dir, "stagger-operator")
		webhookServer = serveWebhook(w.Client)
		build := exec.Command("go", "build", "-tags", "chaos", "-o", operatorBinary, "./operator/cmd/stagger-operator")
		build.Dir, build.Stderr = testcluster.RepoRoot(), os.Stderr
		return errors.Join(build.Run(), operatorClock.install(w.Dir))
	}))
}

// The versions and the value that the tests and the observer agree on.
const (
	firstVersion     = "1.0.0"
	brokenVersion    = "0.9.0"
	forbiddenVersion = "0.8.0"
	unknownVersion   = "0.1.0"
	adminsRegistry   = "registry.test"
)

// rig is a class whose operator runs behind the proxy, under an observer.
type rig struct {
	*scenario.Case
	proxy    *proxy
	observer *observer
	operator *supervisor
}

// newRig fails the test at its end for every promise that the observer saw broken.
func newRig(t *testing.T, class string) *rig {
	r := newUnjudgedRig(t, class)
	t.Cleanup(func() {
		for _, broken := range r.observer.violations() {
			t.Error(broken)
		}
		if t.Failed() {
			r.observer.saveTrail()
		}
	})
	return r
}

func newCase(t *testing.T, class string) *scenario.Case {
	c := world.Case(t, class)
	c.Tampered = true // the World's own observer does not outlast an API server
	return c
}

func newUnjudgedRig(t *testing.T, class string) *rig {
	c := newCase(t, class)
	r := &rig{Case: c, proxy: newProxy(c), observer: newObserver(c)}
	r.playControllers()
	r.operator = supervise(c, r.proxy.entrance("only"))
	return r
}

// setFinalizers creates or changes the tenant's Thing, waiting for discovery where the CRD is new.
func (r *rig) setFinalizers(namespace, finalizers string) {
	r.T.Helper()
	thing := r.Object("{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: db, namespace: " +
		namespace + ", finalizers: [" + finalizers + "]}}")
	r.Eventually(func() error {
		return r.Client.Apply(r.T.Context(), client.ApplyConfigurationFromUnstructured(thing), client.ForceOwnership)
	})
}

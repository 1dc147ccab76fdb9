//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const firstVersion, brokenVersion, goodVersion = "1.0.0", "1.1.0", "1.2.0"

// joinCluster lets scenarios run on the real kubelet, and gives the URL at which the operator finds their sources.
func joinCluster(t *testing.T) (world *scenario.World, sources string) {
	scheme := runtime.NewScheme()
	must(t, errors.Join(clientgoscheme.AddToScheme(scheme), api.AddToScheme(scheme)))
	world = &scenario.World{
		Cluster: &testcluster.Cluster{Dir: t.TempDir()}, Channels: t.TempDir(), DefaultFirstSoak: true,
	}
	var err error
	world.Client, err = client.NewWithWatch(clientConfig(t), client.Options{Scheme: scheme, FieldOwner: "test"})
	must(t, err)
	world.Observer, err = scenario.Observe(t.Context(), world.Client)
	must(t, err)
	files := http.FileServer(http.Dir(world.Channels))
	return world, serveSource(t, "sources", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A file's time has whole seconds, which would hide a second release within the same one.
		r.Header.Del("If-Modified-Since")
		files.ServeHTTP(w, r)
	}))
}

// A gadgetFleet is one class of gadget-controller with its tenants, each of whom has a finished Gadget.
type gadgetFleet struct {
	*scenario.Case
	// manifest is the package as it works.
	manifest       string
	followers      []string
	pinned, paused string
}

// gadgetRollout sets nothing but the probe. QUICK=1 shortens the waits, for work on the test itself.
func gadgetRollout() string {
	const objects = `objects: [{apiVersion: CLASS.example.com/v1, kind: Gadget, metadata: {name: "${PROBE}"}, ` +
		`spec: {size: 1}}]`
	if os.Getenv("QUICK") != "" {
		return "{firstSoak: 20s, progressDeadline: 90s, checks: {probe: {timeout: 30s, " + objects + "}}}"
	}
	return "{checks: {probe: {" + objects + "}}}"
}

func startGadgetFleet(c *scenario.Case, sources string) *gadgetFleet {
	manifest, err := os.ReadFile("tests/e2e/testdata/gadgets.yaml")
	c.Must(err)
	chain, key, err := cert.GenerateSelfSignedCertKey("webhook.stagger-"+c.Name+".svc", nil, nil)
	c.Must(err)
	f := &gadgetFleet{Case: c, manifest: strings.NewReplacer(
		"WEBHOOK_CERTIFICATE", base64.StdEncoding.EncodeToString(chain),
		"WEBHOOK_KEY", base64.StdEncoding.EncodeToString(key),
	).Replace(string(manifest))}
	f.Publish(firstVersion, f.manifest)
	f.Channel("stable", firstVersion)
	f.SetClass(fmt.Sprintf("source: {url: %s/CLASS, secretRef: {name: sources}, interval: 3s}\nrollout: %s",
		sources, gadgetRollout()))
	f.followers = []string{f.Tenant("a", ""), f.Tenant("b", ""), f.Tenant("c", "")}
	f.pinned, f.paused = f.Tenant("pinned", "version: "+firstVersion), f.Tenant("paused", "")
	for _, namespace := range f.tenants() {
		f.Await(namespace, scenario.Runs(firstVersion))
		f.awaitWork(namespace, "first")
	}
	f.SetContext(f.paused, "paused: true")
	f.Await(f.paused, scenario.Paused)
	f.awaitWebhook()
	f.AwaitClass(scenario.Ready, scenario.UpToDate)
	return f
}

func (f *gadgetFleet) tenants() []string { return append([]string{f.pinned, f.paused}, f.followers...) }

func (f *gadgetFleet) gadget(namespace, name string, size int64) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": f.Name + ".example.com/v1", "kind": "Gadget",
		"metadata": map[string]any{"namespace": namespace, "name": name}, "spec": map[string]any{"size": size},
	}}
}

// awaitWork creates a Gadget, and waits until the namespace's controller has finished it.
func (f *gadgetFleet) awaitWork(namespace, name string) {
	f.T.Helper()
	gadget := f.gadget(namespace, name, 1)
	f.Eventually(func() error { return client.IgnoreAlreadyExists(f.Client.Create(f.T.Context(), gadget)) })
	f.Eventually(func() error {
		err := f.Get(gadget)
		if _, finished, _ := unstructured.NestedInt64(gadget.Object, "status", "finishedGeneration"); !finished {
			return errors.Join(fmt.Errorf("the Gadget %s/%s has %v", namespace, name, gadget.Object["status"]), err)
		}
		return nil
	})
}

// tryWrite passes a Gadget of the pinned tenant's through admission, and stores nothing.
func (f *gadgetFleet) tryWrite(ctx context.Context, size int64) error {
	return f.Client.Create(ctx, f.gadget(f.pinned, "trial", size), client.DryRunAll)
}

// awaitWebhook waits for a denial, which only the webhook itself can give.
func (f *gadgetFleet) awaitWebhook() {
	f.T.Helper()
	f.Eventually(func() error {
		if err := f.tryWrite(f.T.Context(), 0); err == nil || !strings.Contains(err.Error(), "at least 1") {
			return errors.Join(errors.New("the webhook has not denied a Gadget of size 0"), err)
		}
		return nil
	})
}

// awaitRollout waits long enough for Stagger's default soak and deadlines.
func (f *gadgetFleet) awaitRollout(version string, want api.RolloutState) (found api.RolloutStatus) {
	f.T.Helper()
	err := wait.PollUntilContextTimeout(f.T.Context(), time.Second, 12*time.Minute, true,
		func(context.Context) (bool, error) {
			class := f.Class()
			err := f.Get(class)
			for _, rollout := range class.Status.Rollouts {
				if rollout.Version == version {
					found = rollout
				}
			}
			return found.State != "" && found.State != api.RolloutProgressing, err
		})
	if err != nil || found.State != want {
		f.T.Fatalf("the rollout of %s is %+v (error: %v), want it %s", version, found, err, want)
	}
	return found
}

func (f *gadgetFleet) sharedObjectsAt(version string) error {
	class := f.Class()
	if err := f.Get(class); err != nil || class.Status.SharedVersion != version {
		return errors.Join(fmt.Errorf("sharedVersion is %q, want %s", class.Status.SharedVersion, version), err)
	}
	return nil
}

// awaitNoProbe waits until a namespace holds nothing that a probe, or the controller on its behalf, has created.
func (f *gadgetFleet) awaitNoProbe(namespace string) {
	f.T.Helper()
	f.Eventually(func() error {
		for apiVersion, kinds := range map[string][]string{
			f.Name + ".example.com/v1": {"Gadget"},
			"v1":                       {"ConfigMap", "Secret"},
		} {
			for _, kind := range kinds {
				list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
				f.Must(f.Client.List(f.T.Context(), list, client.InNamespace(namespace)))
				for _, object := range list.Items {
					if strings.HasPrefix(object.GetName(), "stagger-probe-") {
						return fmt.Errorf("%s %s is left in %s", kind, object.GetName(), namespace)
					}
				}
			}
		}
		return nil
	})
}

//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// editPeriod is how often Reloader gets work, and so how exact a gap is.
const editPeriod = 25 * time.Millisecond

// BenchmarkGap measures from the old controller's last reconcile to the new one's first. The controller is
// Reloader with leader election, which does not release its Lease of 15 seconds when it is stopped.
func BenchmarkGap(b *testing.B) {
	needChart(b, "reloader")
	site := newInstallation(b, defaultNamespace)
	site.follow(b, "With Helm")
	_, url := serveChart(b, "reloader", "2.2.15", "2.2.16")
	b.Run("limited by its values", func(b *testing.B) {
		measureGaps(b, "direct", url, `watchGlobally: false, namespaces: ["${NAMESPACE}"]`)
	})
	b.Run("behind the proxy", func(b *testing.B) { measureGaps(b, "proxied", url, "") })
	site.removeFully(b, "Uninstall with Helm")
}

func measureGaps(b *testing.B, name, url, values string) {
	reportOnFailure(b, defaultNamespace)
	r := newReloader(b, name)
	apply(b, fmt.Sprintf(`apiVersion: stagger.dev/v1alpha1
kind: ControllerClass
metadata: {name: %s}
spec:
  source: {url: %q, chart: reloader, secretRef: {name: reloader}}
  allowedVersions: "~2.2"
  manages: [{group: "", kind: ConfigMap}]
  helm:
    values:
      image: {repository: stagger.local/reloader, tag: v1.4.22}
      # The chart passes webhookUrl on only together with custom_annotations.
      reloader: {enableHA: true, webhookUrl: %q, custom_annotations: {auto: example.com/auto}, %s}`,
		name, url, r.url, values))
	stopEditing := r.keepEditing()
	r.pin("2.2.16")
	r.awaitRunning("2.2.16")

	var swaps, wakeUps, restarts []time.Duration
	for round := 0; b.Loop(); round++ {
		version := []string{"2.2.15", "2.2.16"}[round%2]
		swaps = append(swaps, r.gapOf(func() { r.pin(version) }))
		r.awaitRunning(version)
	}

	// Under a suspension, Stagger leaves the Deployment and its Lease to Kubernetes.
	kubectl(b, "annotate "+r.context()+" stagger.dev/suspend=true")
	await(b, r.context(), "condition=Suspended")
	own := "deployment -l stagger.dev/context=" + name + " -n " +
		kubectl(b, "get deployment -A -o jsonpath={.items[0].metadata.namespace} -l stagger.dev/context="+name)
	for range swaps {
		restarts = append(restarts, r.gapOf(func() { kubectl(b, "rollout restart "+own) }))
	}
	kubectl(b, "annotate "+r.context()+" stagger.dev/suspend-")

	kubectl(b, "patch controllerclass "+name+` --type merge -p {"spec":{"sleep":{"when":"Settled","after":"2s"}}}`)
	for range swaps {
		stopEditing()
		await(b, r.context(), "condition=Sleeping")
		woken := time.Now()
		r.gapOf(func() { stopEditing = r.keepEditing() })
		wakeUps = append(wakeUps, r.latest().first.Sub(woken))
	}
	stopEditing()
	kubectl(b, "delete "+r.context()+" --timeout 1m")

	logMedian(b, "the gap in a swap", swaps)
	logMedian(b, "the gap in kubectl rollout restart", restarts)
	logMedian(b, "a wake-up straight after it fell asleep", wakeUps)
	b.ReportMetric(0, "ns/op")
}

// reloader is one tenant's copy. It is told to call a webhook for each change of a ConfigMap that it reconciles.
type reloader struct {
	b         *testing.B
	name, url string
	api       kubernetes.Interface

	mu   sync.Mutex
	runs []run
}

// run is the time in which one pod has reconciled.
type run struct {
	address     string
	first, last time.Time
}

func newReloader(b *testing.B, name string) *reloader {
	listener, err := net.Listen("tcp", nodeAddress(b)+":0")
	must(b, err)
	b.Cleanup(func() { listener.Close() })
	r := &reloader{b: b, name: name, url: "http://" + listener.Addr().String(), api: newClients(b)}
	go func() { _ = http.Serve(listener, r) }()
	kubectl(b, "create namespace "+name)
	kubectl(b, "create configmap work -n "+name)
	return r
}

func (r *reloader) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Connection", "close")
	address, _, _ := strings.Cut(request.RemoteAddr, ":")
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.runs) == 0 || r.runs[len(r.runs)-1].address != address {
		r.runs = append(r.runs, run{address: address, first: time.Now()})
	}
	r.runs[len(r.runs)-1].last = time.Now()
}

func (r *reloader) all() []run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.runs)
}

func (r *reloader) latest() run {
	runs := r.all()
	return runs[len(runs)-1]
}

func (r *reloader) context() string { return "-n " + r.name + " ctx/" + r.name }

func (r *reloader) pin(version string) {
	apply(r.b, fmt.Sprintf(`{"apiVersion": "stagger.dev/v1alpha1", "kind": "Context",
		"metadata": {"name": %q, "namespace": %[1]q}, "spec": {"version": %q}}`, r.name, version))
}

func (r *reloader) awaitRunning(version string) {
	await(r.b, r.context(), "jsonpath={.status.currentVersion}="+version)
	await(r.b, r.context(), "condition=Ready")
	since := time.Now()
	r.await(func(runs []run) bool { return len(runs) > 0 && runs[len(runs)-1].last.After(since) })
}

func (r *reloader) await(done func([]run) bool) {
	must(r.b, wait.PollUntilContextTimeout(r.b.Context(), editPeriod, timeout, true,
		func(context.Context) (bool, error) { return done(r.all()), nil }))
}

// gapOf fails if the old pod reconciles again once the new one has begun.
func (r *reloader) gapOf(replacePod func()) time.Duration {
	before := len(r.all())
	replacePod()
	r.await(func(runs []run) bool {
		return len(runs) > before && runs[len(runs)-1].last.Sub(runs[before].first) > time.Second
	})
	runs := r.all()
	if len(runs) != before+1 {
		r.b.Fatalf("two pods have taken turns: %v", runs[before-1:])
	}
	return runs[before].first.Sub(runs[before-1].last)
}

func (r *reloader) keepEditing() (stop func()) {
	ctx, cancel := context.WithCancel(r.b.Context())
	var editing sync.WaitGroup
	editing.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			patch := fmt.Appendf(nil, `{"data": {"at": "%d"}}`, time.Now().UnixNano())
			// A lost edit only makes a gap look longer.
			_, _ = r.api.CoreV1().ConfigMaps(r.name).Patch(ctx, "work", types.MergePatchType, patch,
				metav1.PatchOptions{})
		}, editPeriod)
	})
	return func() {
		cancel()
		editing.Wait()
	}
}

func logMedian(t testing.TB, what string, times []time.Duration) {
	t.Helper()
	slices.Sort(times)
	at := func(i int) time.Duration { return times[i].Round(time.Millisecond) }
	t.Logf("%s: median %s, %s to %s, of %d", what, at(len(times)/2), at(0), at(len(times)-1), len(times))
}

//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/wait"
)

// A kubelet runs 110 pods at most, so the figures for all tenants are extrapolated from the busy ones.
const allTenants, busyTenants, objectsEach = 200, 20, 10

// BenchmarkFootprint measures what sealed-secrets costs as one cluster-wide install, and as copies under Stagger.
func BenchmarkFootprint(b *testing.B) {
	const version = "2.18.5"
	needChart(b, "sealed-secrets")
	site := newInstallation(b, defaultNamespace)
	chart := realCharts + "/sealed-secrets/sealed-secrets-" + version + ".tgz"
	apply(b, helm(b, "show crds "+chart))
	await(b, "crd/sealedsecrets.bitnami.com", "condition=Established")
	apply(b, forTenants(allTenants, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "TENANT"}}`))
	for i := range objectsEach {
		apply(b, forTenants(busyTenants, fmt.Sprintf(`{"apiVersion": "bitnami.com/v1alpha1", "kind": "SealedSecret",
			"metadata": {"name": "secret-%d", "namespace": "TENANT"}, "spec": {"encryptedData": {}}}`, i)))
	}
	// The controller manager watches every kind, and finds a new one within half a minute.
	awaitOutput(b, "get --raw /metrics", `resource="sealedsecrets",scope="cluster",subresource="",verb="WATCH"`)
	idle := steadyWatches(b)

	helm(b, "install whole "+chart+" -n kube-system --wait "+
		"--set image.registry=stagger.local,image.repository=sealed-secrets-controller")
	awaitUnsealed(b)
	watches := steadyWatches(b) - idle
	b.Logf("one cluster-wide install: %s; %.0f watches", memoryOf(b, "controller", 1), watches)
	helm(b, "uninstall whole -n kube-system --wait")
	awaitNone(b, "get pods -n kube-system -o name")
	kubectl(b, "delete secrets -A --field-selector type=Opaque")

	site.follow(b, "With Helm")
	_, url := serveChart(b, "sealed-secrets", version)
	kubectl(b, "annotate crd/sealedsecrets.bitnami.com stagger.dev/adopt=sealed-secrets")
	apply(b, sealedSecretsClass(b, url)+"  adopt: true\n  sleep: {when: Empty, after: 10m}\n")
	apply(b, forTenants(allTenants, `{"apiVersion": "stagger.dev/v1alpha1", "kind": "Context",
		"metadata": {"name": "sealed-secrets", "namespace": "TENANT"}}`))
	awaitMatch(b, "get ctx -A -o jsonpath={.items[*].status.phase}", "all awake or asleep", func(out string) bool {
		return strings.Count(out, "Running") == busyTenants && strings.Count(out, "Sleeping") == allTenants-busyTenants
	})
	awaitUnsealed(b)
	watches = steadyWatches(b) - idle
	copies, operator := memoryOf(b, "controller", busyTenants), memoryOf(b, "stagger-operato", 2)

	kubectl(b, "annotate controllerclass sealed-secrets stagger.dev/pause=true")
	awaitNone(b, "get pods -A -l stagger.dev/context -o name")
	own := steadyWatches(b) - idle
	b.Logf("both replicas of the operator: %s; %.0f watches", operator, own)
	b.Logf("%d awake copies of %d: %s; %.0f watches", busyTenants, allTenants, copies, watches-own)
	b.ReportMetric(0, "ns/op")
}

func helm(t testing.TB, command string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "helm", strings.Fields(command)...).CombinedOutput()
	if err != nil {
		t.Fatalf("helm %s: %v\n%s", command, err, out)
	}
	return string(out)
}

func forTenants(count int, manifest string) (all string) {
	for i := range count {
		all += strings.ReplaceAll(manifest, "TENANT", fmt.Sprintf("team-%03d", i)) + "\n"
	}
	return all
}

func awaitUnsealed(t testing.TB) {
	t.Helper()
	awaitMatch(t, "get secrets -A -o name", "every Secret", func(out string) bool {
		return strings.Count(out, "secret/secret-") == busyTenants*objectsEach
	})
}

// steadyWatches gives the API server's count of open watches, once that has stopped changing.
func steadyWatches(t testing.TB) (count float64) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Second, timeout, true,
		func(context.Context) (bool, error) {
			parser := expfmt.NewTextParser(model.UTF8Validation)
			families, err := parser.TextToMetricFamilies(strings.NewReader(kubectl(t, "get --raw /metrics") + "\n"))
			before := count
			count = 0
			for _, series := range families["apiserver_longrunning_requests"].GetMetric() {
				count += series.GetGauge().GetValue()
			}
			return count == before, err
		}))
	return count
}

// memoryOf sums up the processes of one name, which the kernel cuts to 15 characters.
func memoryOf(t testing.TB, name string, want int) string {
	t.Helper()
	processes, err := procfs.AllProcs()
	must(t, err)
	var found, anonymous, files uint64
	for _, process := range processes {
		if status, err := process.NewStatus(); err == nil && status.Name == name {
			found, anonymous = found+1, anonymous+status.RssAnon
			// The images are on a tmpfs, whose pages count as shared memory.
			files = max(files, status.RssFile+status.RssShmem)
		}
	}
	if found != uint64(want) {
		t.Fatalf("%d processes are called %s, want %d", found, name, want)
	}
	return fmt.Sprintf("%d MiB of their own, and %d MiB of code once on each node", anonymous>>20, files>>20)
}

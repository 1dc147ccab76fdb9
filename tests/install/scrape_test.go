package install

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stagger-operator/stagger/tests/harness/process"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const serviceMonitorCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: servicemonitors.monitoring.coreos.com},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: ServiceMonitor, plural: servicemonitors},
    versions: [{name: v1, served: true, storage: true,
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// The release begins with a chart whose default was open metrics, and is upgraded as the manual says.
// The test then scrapes as Prometheus would, with nothing but what the ServiceMonitor names.
func TestTheServiceMonitorScrapesUnaidedAfterAnUpgrade(t *testing.T) {
	need(t, "helm")
	// Only a whole controller manager fills in a token's Secret.
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{Node: true})
	must(t, err)
	t.Cleanup(cluster.Stop)
	t.Setenv("KUBECONFIG", cluster.Kubeconfig)
	t.Setenv("KUBECACHEDIR", t.TempDir())
	const namespace = "platform"
	kubectl := func(command string) string {
		return run(t, cluster.KubectlPath, strings.Fields("-n "+namespace+" "+command)...)
	}
	_, err = cluster.Kubectl(t.Context(), "---\n"+serviceMonitorCRD, "apply", "-f", "-")
	must(t, err)
	must(t, cluster.AwaitCRDs(t.Context()))
	run(t, "helm", "install", "stagger", chartWithOpenMetrics(t), "-n", namespace, "--create-namespace",
		"--set", "replicas=0,metrics.serviceMonitor.enabled=true")
	run(t, "helm", "upgrade", "stagger", chart, "-n", namespace, "--reset-then-reuse-values")
	must(t, cluster.AwaitCRDs(t.Context()))

	binary, err := testcluster.BuildOperator(t.Context())
	must(t, err)
	kubeconfig, err := cluster.ServiceAccountKubeconfig(t.Context(), namespace, "stagger-operator")
	must(t, err)
	ports, err := process.FreePorts(1)
	must(t, err)
	address := fmt.Sprint("127.0.0.1:", ports[0])
	args := typed[appsv1.Deployment](t, parse(t, kubectl("get deployment stagger-operator -o yaml")), operator).
		Spec.Template.Spec.Containers[0].Args
	running, err := testcluster.StartProcess(filepath.Join(cluster.Dir, "operator.log"), binary,
		append(args, "--kubeconfig", kubeconfig,
			"--namespace", namespace, "--channels=", "--metrics-bind-address", address,
			"--health-probe-bind-address=0")...)
	must(t, err)
	t.Cleanup(running.Kill)

	endpoint := func(field string) string {
		return kubectl("get servicemonitor stagger-operator -o jsonpath={.spec.endpoints[0]." + field + "}")
	}
	secret, key := endpoint("authorization.credentials.name"), endpoint("authorization.credentials.key")
	kubectl("wait secret/" + secret + " --for jsonpath={.data." + key + "} --timeout 2m")
	token, err := base64.StdEncoding.DecodeString(kubectl("get secret " + secret + " -o jsonpath={.data." + key + "}"))
	must(t, err)
	scraper := &http.Client{
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{InsecureSkipVerify: endpoint("tlsConfig.insecureSkipVerify") == "true"},
		},
	}
	url := endpoint("scheme") + "://" + address + "/metrics"
	awaitScrape(t, scraper, url, string(token), http.StatusOK)
	awaitScrape(t, scraper, url, strings.TrimSpace(kubectl("create token default")), http.StatusForbidden)
}

func chartWithOpenMetrics(t *testing.T) string {
	dir := t.TempDir()
	run(t, "cp", "-RL", chart+"/.", dir)
	values, err := os.ReadFile(filepath.Join(dir, "values.yaml"))
	must(t, err)
	before, after, found := strings.Cut(string(values), "secure: true")
	if !found {
		t.Fatal("the chart's metrics are not secure by default")
	}
	must(t, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(before+"secure: false"+after), 0o600))
	return dir
}

func awaitScrape(t *testing.T, scraper *http.Client, url, token string, want int) {
	t.Helper()
	var last string
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true,
		func(ctx context.Context) (bool, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			must(t, err)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := scraper.Do(request)
			if err != nil {
				last = err.Error()
				return false, nil
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			last = fmt.Sprintf("%s: %.200s", response.Status, body)
			return response.StatusCode == want &&
				strings.Contains(string(body), "stagger_leader") == (want == http.StatusOK), nil
		})
	if err != nil {
		t.Fatalf("want %d, and the last answer was %s", want, last)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

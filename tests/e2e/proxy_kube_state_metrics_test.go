//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// kubeStateMetrics runs upstream's chart with all of its collectors, eight of which are of cluster-wide kinds.
type kubeStateMetrics struct{ *scenario.Case }

func (k kubeStateMetrics) install() string {
	const version = "8.4.0"
	_, url := serveChart(k.T, "kube-state-metrics", version)
	k.SetClass(`
source: {url: "` + url + `", chart: kube-state-metrics, secretRef: {name: kube-state-metrics}}
allowedVersions: "~8.4"
helm:
  values:
    image: {registry: stagger.local, repository: kube-state-metrics}` + restricted)
	return version
}

func (k kubeStateMetrics) createWork(namespace, name string) client.Object {
	return k.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}}",
		namespace, name))
}

func (k kubeStateMetrics) hasSeen(pod *corev1.Pod, namespace, name string) (bool, error) {
	metrics, err := k.scrape(pod, "8080")
	series := fmt.Sprintf(`kube_configmap_info{namespace=%q,configmap=%q}`, namespace, name)
	return strings.Contains(metrics, series), err
}

func (k kubeStateMetrics) scrape(pod *corev1.Pod, port string) (string, error) {
	return tryKubectl("", "get --raw /api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name+":"+port+"/proxy/metrics")
}

func testKubeStateMetrics(c *scenario.Case) {
	needChart(c.T, "kube-state-metrics")
	k := kubeStateMetrics{c}
	f := startConfined(c, k)
	k.checkAllCollectors(f.a)
	f.checkAll()
}

func (k kubeStateMetrics) checkAllCollectors(tenant string) {
	pod := k.Pod(tenant)
	var metrics string
	k.Eventually(func() (err error) {
		metrics, err = k.scrape(pod, "8080")
		for _, want := range []string{
			`kube_node_info{node="node"`,
			`kube_namespace_created{namespace="` + tenant + `"}`,
			`kube_namespace_created{namespace="` + pod.Namespace + `"}`,
			`kube_pod_info{namespace="` + pod.Namespace + `"`,
		} {
			if err == nil && !strings.Contains(metrics, want) {
				err = fmt.Errorf("the metrics lack %s", want)
			}
		}
		return err
	})
	for _, match := range regexp.MustCompile(`[{,]namespace="([^"]+)"`).FindAllStringSubmatch(metrics, -1) {
		if match[1] != tenant && match[1] != pod.Namespace {
			k.T.Fatalf("the copy of %s exports the namespace %s", tenant, match[1])
		}
	}
	telemetry, err := k.scrape(pod, "8081")
	k.Must(err)
	if !strings.Contains(telemetry, `result="success"`) {
		k.T.Errorf("the program counts no list or watch:\n%s", telemetry)
	}
	for line := range strings.Lines(telemetry) {
		if strings.Contains(line, `result="error"`) {
			k.T.Errorf("a collector failed: %s", line)
		}
	}
}

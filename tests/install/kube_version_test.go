package install

import (
	"strings"
	"testing"
)

func TestTheChartNeedsASupportedKubernetes(t *testing.T) {
	need(t, "helm")
	for _, version := range []string{"1.30.0", "v1.30.4-eks-a737599", "1.34.3"} {
		renderChart(t, "platform", "--kube-version", version)
	}
	_, err := try(t, "helm", "template", "stagger", chart, "--kube-version", "1.29.4")
	if err == nil || !strings.Contains(err.Error(), "requires kubeVersion") {
		t.Errorf("for Kubernetes 1.29, got %v", err)
	}
}

package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestChartAndComponentsAgreeOnProtectedMetrics(t *testing.T) {
	need(t, "helm", "kustomize")
	overlay := t.TempDir()
	base, err := filepath.Rel(realPath(t, overlay), realPath(t, filepath.Join(testcluster.RepoRoot(), "config")))
	if err != nil {
		t.Fatal(err)
	}
	kustomization := fmt.Sprintf("{namespace: platform, resources: [%q], components: [%q, %q]}",
		base, base+"/components/secure-metrics", base+"/components/network-policy")
	if err := os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization), 0o600); err != nil {
		t.Fatal(err)
	}
	compareWithChart(t, parse(t, run(t, "kustomize", "build", overlay)),
		renderChart(t, "platform", "--set", "networkPolicy.enabled=true"))
}

func TestACertificateReachesTheOperatorAndItsMonitor(t *testing.T) {
	need(t, "helm")
	rendered := renderChart(t, "platform", "--set", "metrics.certSecret=serving,metrics.serviceMonitor.enabled=true")
	pod := typed[appsv1.Deployment](t, rendered, operator).Spec.Template.Spec
	mount, volume := pod.Containers[0].VolumeMounts[1], pod.Volumes[1]
	if !slices.Contains(pod.Containers[0].Args, "--metrics-cert-dir="+mount.MountPath) || mount.Name != volume.Name ||
		volume.Secret.SecretName != "serving" {
		t.Errorf("the pod is %+v", pod)
	}
	monitor := fmt.Sprint(rendered["ServiceMonitor/stagger-operator"].Object["spec"])
	for _, want := range []string{
		"scheme:https",
		"tlsConfig:map[ca:map[secret:map[key:ca.crt name:serving]] serverName:stagger-operator-metrics.platform.svc]",
	} {
		if !strings.Contains(monitor, want) {
			t.Errorf("%s lacks %s", monitor, want)
		}
	}
}

func TestAPolicyThatNamesNobodyAdmitsNobody(t *testing.T) {
	need(t, "helm")
	rendered := renderChart(t, "platform", "--set", "networkPolicy.enabled=true",
		"--set-json", "networkPolicy.metricsFrom=[]")
	rules := typed[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy/stagger-operator").Spec.Ingress
	if len(rules) != 1 || rules[0].Ports[0].Port.StrVal != "health" {
		t.Errorf("the rules are %v", rules)
	}
}

func TestOnlyFalseOpensTheMetrics(t *testing.T) {
	need(t, "helm")
	for value, secure := range map[string]bool{"true": true, "null": true, "false": false} {
		rendered := renderChart(t, "platform", "--set", "metrics.serviceMonitor.enabled=true,metrics.secure="+value)
		args := typed[appsv1.Deployment](t, rendered, operator).Spec.Template.Spec.Containers[0].Args
		monitor := fmt.Sprint(rendered["ServiceMonitor/stagger-operator"].Object["spec"])
		if !slices.Contains(args, fmt.Sprint("--metrics-secure=", secure)) ||
			strings.Contains(monitor, "scheme:https") != secure ||
			strings.Contains(monitor, "authorization") != secure ||
			(rendered["Secret/stagger-metrics-scraper"] != nil) != secure {
			t.Errorf("with %s, the operator gets %q and the monitor is %s", value, args, monitor)
		}
	}
}

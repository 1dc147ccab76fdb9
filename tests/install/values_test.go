package install

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	operator  = "Deployment/stagger-operator"
	allValues = "tests/install/testdata/values.yaml"
)

func TestValuesReachThePod(t *testing.T) {
	need(t, "helm")
	deployment := typed[appsv1.Deployment](t, renderChart(t, "platform", "-f", allValues), operator)
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	for _, arg := range []string{
		"--cluster-name=eu: 1", "--workers=4", "--start-rate=0.5", "--log-level=debug", "--channels=/channels",
	} {
		if !slices.Contains(container.Args, arg) {
			t.Errorf("args %q lack %q", container.Args, arg)
		}
	}
	for value, arrived := range map[string]bool{
		"image":             container.Image == "registry.example.com/op@sha256:"+strings.Repeat("ab", 32),
		"pullPolicy":        container.ImagePullPolicy == corev1.PullAlways,
		"imagePullSecrets":  slices.Equal(pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "login"}}),
		"replicas":          *deployment.Spec.Replicas == 3,
		"resources":         container.Resources.Limits.Memory().String() == "1Gi",
		"env":               slices.Contains(container.Env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: "900MiB"}),
		"podAnnotations":    deployment.Spec.Template.Annotations["example.com/owner"] == "platform",
		"nodeSelector":      pod.NodeSelector["pool"] == "system",
		"tolerations":       len(pod.Tolerations) == 1,
		"affinity":          pod.Affinity != nil,
		"priorityClassName": pod.PriorityClassName == "system-cluster-critical",
		"channels mount": slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return mount.Name == "channels" && mount.MountPath == "/channels"
		}),
		"channels volume": slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool {
			return volume.Name == "channels" && volume.PersistentVolumeClaim != nil
		}),
	} {
		if !arrived {
			t.Errorf("%s did not reach the Deployment", value)
		}
	}
}

func TestNoChannels(t *testing.T) {
	need(t, "helm")
	deployment := typed[appsv1.Deployment](t, renderChart(t, "platform", "--set", "channels.from=none"), operator)
	args := strings.Join(deployment.Spec.Template.Spec.Containers[0].Args, " ")
	if strings.Contains(args, "--channels") {
		t.Errorf("args %q name channels", args)
	}
}

func TestServiceMonitorLeadsToTheMetricsPort(t *testing.T) {
	need(t, "helm")
	rendered := renderChart(t, "platform",
		"--set", "metrics.serviceMonitor.enabled=true,metrics.serviceMonitor.labels.release=prometheus")
	pod := typed[appsv1.Deployment](t, rendered, operator).Spec.Template
	service := typed[corev1.Service](t, rendered, "Service/stagger-operator-metrics")
	monitor := typed[struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Selector  metav1.LabelSelector `json:"selector"`
			Endpoints []map[string]any     `json:"endpoints"`
		} `json:"spec"`
	}](t, rendered, "ServiceMonitor/stagger-operator")

	selects := func(selector, set labels.Set) bool { return len(selector) > 0 && selector.AsSelector().Matches(set) }
	endpoint, port := monitor.Spec.Endpoints[0], service.Spec.Ports[0]
	for link, holds := range map[string]bool{
		"the monitor has the labels that it was given": monitor.Metadata.Labels["release"] == "prometheus",
		"the monitor selects the Service":              selects(monitor.Spec.Selector.MatchLabels, service.Labels),
		"the monitor names the Service's port":         endpoint["port"] == port.Name,
		"the monitor keeps the tenant's namespace":     endpoint["honorLabels"] == true,
		"the Service selects the pods":                 selects(service.Spec.Selector, pod.Labels),
		"the Service names the pod's port": slices.Contains(pod.Spec.Containers[0].Ports,
			corev1.ContainerPort{Name: port.TargetPort.StrVal, ContainerPort: 8080}),
	} {
		if !holds {
			t.Errorf("want that %s", link)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	need(t, "helm")
	for setting, want := range map[string]string{
		"replicaCount=3":           "replicaCount",
		"workers=0":                "workers",
		"proxyImage.digest=latest": "digest",
		"proxyImage.name=proxy":    "name",
		"metrics.certSecret=serving,metrics.secure=false": "metrics.secure",
		"channels.from=git":                "from",
		"channels.from=volume":             "channels.volume",
		"channels.volume.configMap.name=x": "channels.from",
	} {
		_, err := try(t, "helm", "template", "stagger", chart, "--set", setting)
		// The error begins with the command, which holds the setting.
		if err == nil {
			t.Errorf("%s was accepted", setting)
		} else if _, message, _ := strings.Cut(err.Error(), "Error:"); !strings.Contains(message, want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}

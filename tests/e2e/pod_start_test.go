//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// relistPeriod is how often the kubelet looks for containers that have started.
const relistPeriod = time.Second

// BenchmarkPodStart measures from a pod's creation to the start of its controller's process. Each round starts the pod
// that the operator renders, and the same pod with a native sidecar that does nothing in the proxy's place.
func BenchmarkPodStart(b *testing.B) {
	site := newInstallation(b, defaultNamespace)
	site.follow(b, "With Helm")
	clients := newClients(b)
	proxied := renderedPod(b, clients)
	pods := []*corev1.Pod{proxied, withIdleSidecar(b, proxied)}

	var times [2][]time.Duration
	for round := 0; b.Loop(); round++ {
		// A pod's deletion ends in step with the kubelet's period. Without an offset, every start would meet that
		// period at the same point. A step of 0.618 spreads any number of rounds evenly.
		offset := time.Duration(round) * relistPeriod * 618 / 1000 % relistPeriod
		for _, i := range []int{round % 2, 1 - round%2} {
			time.Sleep(offset)
			times[i] = append(times[i], timeStart(b, clients, pods[i]))
		}
	}
	withProxy, withIdle := median(times[0]), median(times[1])
	b.Logf("with the proxy: %v", times[0])
	b.Logf("with an idle sidecar: %v", times[1])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(withProxy.Seconds(), "s-with-proxy")
	b.ReportMetric(withIdle.Seconds(), "s-with-idle-sidecar")
	b.ReportMetric((withProxy - withIdle).Seconds(), "s-added")
	site.removeFully(b, "Uninstall with Helm")
}

// renderedPod has the operator run a package and pause it, and gives a pod of its Deployment's template.
func renderedPod(b *testing.B, clients kubernetes.Interface) *corev1.Pod {
	url := serveSource(b, "sources", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/stable":
			fmt.Fprintln(w, "manifests: [{version: 1.0.0}]")
		case "/packages/pod-start/1.0.0/manifest.yaml":
			http.ServeFile(w, r, "tests/e2e/testdata/pod-start.yaml")
		default:
			http.NotFound(w, r)
		}
	}))
	kubectl(b, "create namespace team")
	apply(b, fmt.Sprintf(`{"apiVersion": "stagger.dev/v1alpha1", "kind": "ControllerClass",
		"metadata": {"name": "pod-start"}, "spec": {"source": {"url": %q, "secretRef": {"name": "sources"}}}}`, url))
	apply(b, `{"apiVersion": "stagger.dev/v1alpha1", "kind": "Context",
		"metadata": {"name": "pod-start", "namespace": "team"}}`)
	await(b, "-n team ctx/pod-start", "condition=Ready")
	kubectl(b, `-n team patch ctx/pod-start --type merge -p {"spec":{"paused":true}}`)
	await(b, "-n team ctx/pod-start", "condition=Paused")

	namespace := kubectl(b, "-n team get ctx/pod-start -o jsonpath={.status.controllerNamespace}")
	deployment, err := clients.AppsV1().Deployments(namespace).Get(b.Context(), "controller", metav1.GetOptions{})
	must(b, err)
	// It has no labels, or the paused Deployment would adopt and delete it.
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, GenerateName: "timed-", Annotations: deployment.Spec.Template.Annotations,
		},
		Spec: deployment.Spec.Template.Spec,
	}
}

// withIdleSidecar drops the proxy's probes and hooks too, because waiting for the proxy is part of its cost.
func withIdleSidecar(b *testing.B, proxied *corev1.Pod) *corev1.Pod {
	pod := proxied.DeepCopy()
	if len(pod.Spec.InitContainers) == 0 || pod.Spec.InitContainers[0].Name != proxyContainer {
		b.Fatalf("the pod does not begin with the proxy: %v", pod.Spec.InitContainers)
	}
	proxy := pod.Spec.InitContainers[0]
	pod.Spec.InitContainers[0] = corev1.Container{
		Name: "idle", Image: "local.test/busybox:1", RestartPolicy: proxy.RestartPolicy,
		Resources: proxy.Resources, SecurityContext: proxy.SecurityContext, VolumeMounts: proxy.VolumeMounts,
	}
	return pod
}

// timeStart takes the time of the controller's first log line, which the runtime records in nanoseconds.
func timeStart(b *testing.B, clients kubernetes.Interface, template *corev1.Pod) time.Duration {
	pods := clients.CoreV1().Pods(template.Namespace)
	poll := func(done wait.ConditionWithContextFunc) {
		must(b, wait.PollUntilContextTimeout(b.Context(), 100*time.Millisecond, timeout, true, done))
	}
	created := time.Now()
	pod, err := pods.Create(b.Context(), template, metav1.CreateOptions{})
	must(b, err)
	poll(func(ctx context.Context) (bool, error) {
		now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		return err == nil && now.Status.Phase == corev1.PodRunning, err
	})
	var stamp string
	poll(func(ctx context.Context) (found bool, err error) {
		log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: "controller", Timestamps: true}).DoRaw(ctx)
		stamp, _, found = strings.Cut(string(log), " started")
		return found, err
	})
	started, err := time.Parse(time.RFC3339Nano, stamp)
	must(b, err)

	// The next start should not share the kubelet with this pod's end.
	must(b, pods.Delete(b.Context(), pod.Name, metav1.DeleteOptions{}))
	poll(func(ctx context.Context) (bool, error) {
		left, err := pods.List(ctx, metav1.ListOptions{})
		return err == nil && len(left.Items) == 0, err
	})
	return started.Sub(created).Round(time.Millisecond)
}

// median leaves the times sorted.
func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}

//go:build e2e

package e2e

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

func TestNoPodStartsBeforeTheOldOneHasEnded(t *testing.T) {
	site := newInstallation(t, "swapping")
	site.follow(t, "With Helm")
	site.runExample(t)
	api := newClients(t)

	for i := range 9 {
		watchSwap(t, api, []string{"1.0.0", "1.1.0"}[i%2])
	}

	kubectl(t, "delete widgets --all -A --timeout 1m")
	site.removeFully(t, "Uninstall with Helm")
}

// watchSwap pins team-a to a version, and follows its pods until the new one is ready.
func watchSwap(t *testing.T, api kubernetes.Interface, version string) {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	own := metav1.ListOptions{LabelSelector: "stagger.dev/namespace=team-a"}
	pods, err := api.CoreV1().Pods("").Watch(ctx, own)
	must(t, err)
	applyContext(t, "team-a", `{"version": "`+version+`"}`)
	for ended, ready := false, false; !ready; {
		event := <-pods.ResultChan()
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			t.Fatalf("the watch ended before version %s was ready: %v", version, event.Object)
		}
		isNew := pod.Labels["stagger.dev/version"] == version
		switch over := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed; {
		case isNew && !over && !ended:
			t.Fatalf("pod %s of version %s exists before the old one has ended", pod.Name, version)
		case isNew && !over:
			ready = slices.ContainsFunc(pod.Status.Conditions, isReady)
		case !isNew && (over || event.Type == watch.Deleted):
			ended = true
		}
	}
	awaitVersion(t, "team-a", version)
	awaitNone(t, "get pods -A -l stagger.dev/namespace=team-a,stagger.dev/version!="+version+" -o name")
}

func isReady(condition corev1.PodCondition) bool {
	return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
}

//go:build e2e

package e2e

import (
	"context"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

// TestSwapGap reports for how long a swap leaves a namespace without a ready controller.
func TestSwapGap(t *testing.T) {
	site := newInstallation(t, "swapping")
	site.follow(t, "With Helm")
	site.runExample(t)
	api := kubernetes.NewForConfigOrDie(config.GetConfigOrDie())

	var gaps, shares []time.Duration
	for i := range 9 {
		ended, scaledUp, ready := timeSwap(t, api, []string{"1.0.0", "1.1.0"}[i%2])
		gaps, shares = append(gaps, ready.Sub(ended)), append(shares, scaledUp.Sub(ended))
	}
	logMedian(t, "from the old pod's end until the new one is ready", gaps)
	logMedian(t, "of that, until Stagger has scaled the new version up", shares)

	kubectl(t, "delete widgets --all -A --timeout 1m")
	site.removeFully(t, "Uninstall with Helm")
}

// timeSwap pins team-a to a version, and gives the moments at which watches showed each step.
func timeSwap(t *testing.T, api kubernetes.Interface, version string) (ended, scaledUp, ready time.Time) {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	own := metav1.ListOptions{LabelSelector: "stagger.dev/namespace=team-a"}
	pods, err := api.CoreV1().Pods("").Watch(ctx, own)
	if err != nil {
		t.Fatal(err)
	}
	workloads, err := api.AppsV1().Deployments("").Watch(ctx, own)
	if err != nil {
		t.Fatal(err)
	}
	applyContext(t, "team-a", `{"version": "`+version+`"}`)
	for ready.IsZero() {
		var event watch.Event
		select {
		case event = <-pods.ResultChan():
		case event = <-workloads.ResultChan():
		}
		switch object := event.Object.(type) {
		case *appsv1.Deployment:
			if scaledUp.IsZero() && object.Labels["stagger.dev/version"] == version && *object.Spec.Replicas > 0 {
				scaledUp = time.Now()
			}
		case *corev1.Pod:
			isNew := object.Labels["stagger.dev/version"] == version
			switch over := object.Status.Phase == corev1.PodSucceeded || object.Status.Phase == corev1.PodFailed; {
			case isNew && !over && ended.IsZero():
				t.Fatalf("pod %s of version %s exists before the old one has ended", object.Name, version)
			case isNew && !over && slices.ContainsFunc(object.Status.Conditions, isReady):
				ready = time.Now()
			case !isNew && ended.IsZero() && (over || event.Type == watch.Deleted):
				ended = time.Now()
			}
		default:
			t.Fatalf("the watch ended before version %s was ready: %v", version, event.Object)
		}
	}
	awaitVersion(t, "team-a", version)
	awaitNone(t, "get pods -A -l stagger.dev/namespace=team-a,stagger.dev/version!="+version+" -o name")
	return ended, scaledUp, ready
}

func isReady(condition corev1.PodCondition) bool {
	return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
}

func logMedian(t testing.TB, what string, times []time.Duration) {
	t.Helper()
	slices.Sort(times)
	at := func(i int) time.Duration { return times[i].Round(time.Millisecond) }
	t.Logf("%s: median %s, %s to %s, of %d", what, at(len(times)/2), at(0), at(len(times)-1), len(times))
}

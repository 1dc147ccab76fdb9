package testcluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func awaitPod(t *testing.T, name, what string, test func(*corev1.Pod) bool) (pod *corev1.Pod) {
	t.Helper()
	eventually(t, name+" "+what, func() bool {
		var err error
		pod, err = admin.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
		return err == nil && test(pod)
	})
	return pod
}

func isGone(t *testing.T, name string) bool {
	_, err := admin.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func waitsFor(reason string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Waiting != nil && c.State.Waiting.Reason == reason
		})
	}
}

func hasRecovered(restarts int32) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return isReady(pod) && pod.Status.ContainerStatuses[0].RestartCount == restarts &&
			pod.Status.ContainerStatuses[0].LastTerminationState.Terminated != nil
	}
}

func TestPlayedPodFollowsAnnotations(t *testing.T) {
	kubectl(t, "", "run played --image played.test/any:1")
	awaitPod(t, "played", "is ready", isReady)

	kubectl(t, "", "annotate pod played "+standin.NeverReady+"=true")
	awaitPod(t, "played", "is not ready", func(p *corev1.Pod) bool { return !isReady(p) })
	kubectl(t, "", "annotate pod played "+standin.NeverReady+"- "+standin.Crash+"=3 "+standin.HoldTermination+"=true")
	awaitPod(t, "played", "has recovered", hasRecovered(3))

	// That the node acts on a later edit shows that it has seen the deletion, and held on.
	kubectl(t, "", "delete pod played --wait=false --grace-period 1")
	kubectl(t, "", "annotate pod played --overwrite "+standin.Crash+"=4")
	awaitPod(t, "played", "still runs", hasRecovered(4))

	kubectl(t, "", "annotate pod played "+standin.HoldTermination+"-")
	eventually(t, "the pod is gone", func() bool { return isGone(t, "played") })
}

func TestPodEndsSlowly(t *testing.T) {
	kubectl(t, "", "run slow --image played.test/any:1 --annotations "+standin.EndAfter+"=2s")
	awaitPod(t, "slow", "is ready", isReady)
	start := time.Now()
	kubectl(t, "", "delete pod slow --timeout 1m")
	if took := time.Since(start); took < 2*time.Second {
		t.Errorf("the pod ended after %s, want 2s or more", took)
	}
}

func TestMissingImage(t *testing.T) {
	const image = "stagger.local/example-controller:missing"
	kubectl(t, "", "run missing --image "+image)
	pod := awaitPod(t, "missing", "backs off", waitsFor("ImagePullBackOff"))
	message := pod.Status.ContainerStatuses[0].State.Waiting.Message
	if pod.Status.Phase != corev1.PodPending || !strings.Contains(message, image) {
		t.Errorf("phase %s and message %q, want Pending and the image's name", pod.Status.Phase, message)
	}
	kubectl(t, "", "delete pod missing --timeout 1m")
}

func TestUnschedulablePod(t *testing.T) {
	kubectl(t, "", `run picky --image played.test/any:1 --overrides {"spec":{"nodeSelector":{"gpu":"yes"}}}`)
	awaitPod(t, "picky", "is unschedulable", func(p *corev1.Pod) bool {
		return p.Spec.NodeName == "" && len(p.Status.Conditions) == 1 &&
			p.Status.Conditions[0].Reason == corev1.PodReasonUnschedulable
	})
}

func TestProcessThatExitsIsRestarted(t *testing.T) {
	kubectl(t, "", "run looping --image stagger.local/example-controller:1 --env LOG_LEVEL=loud")
	pod := awaitPod(t, "looping", "crashes again", func(p *corev1.Pod) bool {
		return waitsFor("CrashLoopBackOff")(p) && p.Status.ContainerStatuses[0].RestartCount > 0
	})
	if last := pod.Status.ContainerStatuses[0].LastTerminationState.Terminated; last == nil || last.ExitCode != 1 {
		t.Errorf("last state %v, want exit code 1", last)
	}
	kubectl(t, "", "delete pod looping --timeout 1m")
}

// Each shipped version runs beside the others, under its own Role and restricted Pod Security.
func TestExamplePackages(t *testing.T) {
	packages := filepath.Join(testcluster.RepoRoot(), "channels", "packages", "example")
	versions, err := os.ReadDir(packages)
	if err != nil {
		t.Fatal(err)
	}
	kubectl(t, "", "create namespace controllers")
	kubectl(t, "", "label namespace controllers pod-security.kubernetes.io/enforce=restricted")
	for _, entry := range versions {
		version := entry.Name()
		kubectl(t, "", "apply --server-side -f "+filepath.Join(packages, version, "shared.yaml"))
		if err := cluster.AwaitCRDs(t.Context()); err != nil {
			t.Fatal(err)
		}
		manifest, err := os.ReadFile(filepath.Join(packages, version, "controller.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		tenant := "v" + strings.ReplaceAll(version, ".", "-")
		values := map[string]string{
			"NAMESPACE":            tenant,
			"INSTANCE":             tenant,
			"CONTROLLER_NAMESPACE": "controllers",
			"VERSION":              version,
			"LOG_LEVEL":            "debug",
		}
		t.Run(version, func(t *testing.T) {
			kubectl(t, "", "create namespace "+tenant)
			// The flag -n would refuse the objects that name the tenant's namespace.
			kubectl(t, "", "config set-context --current --namespace controllers")
			kubectl(t, os.Expand(string(manifest), func(name string) string { return values[name] }), "apply -f -")
			kubectl(t, "", "config set-context --current --namespace default")
			checkExampleController(t, tenant, version)
		})
	}
}

func checkExampleController(t *testing.T, tenant, version string) {
	in := "-n " + tenant + " "
	await := func(object, condition string) {
		t.Helper()
		kubectl(t, "", in+"wait --timeout 1m "+object+" --for "+condition)
	}
	kubectl(t, `{"apiVersion": "example.stagger.dev/v1alpha1", "kind": "Widget", "metadata": {"name": "w"}, `+
		`"spec": {"message": "one"}}`, in+"apply -f -")
	await("widget/w", "jsonpath={.status.controllerVersion}="+version)
	await("configmap/w", "jsonpath={.data.message}=one")

	pod := strings.TrimSpace(kubectl(t, "", "-n controllers get pods -o name -l app.kubernetes.io/instance="+tenant))
	kubectl(t, "", "-n controllers annotate "+pod+" "+standin.Crash+"=2")
	kubectl(t, "",
		"-n controllers wait --timeout 1m "+pod+" --for jsonpath={.status.containerStatuses[0].restartCount}=2")
	kubectl(t, "", "-n controllers wait --timeout 1m "+pod+" --for condition=Ready")

	kubectl(t, "", in+`patch widget w --type merge -p {"metadata":{"annotations":{"stagger.dev/suspend":"true"}},`+
		`"spec":{"message":"two"}}`)
	await("widget/w", "condition=Suspended")
	got := kubectl(t, "", in+`get configmap w -o jsonpath={.data.message},{.metadata.annotations.stagger\.dev/suspend}`)
	if got != "one,true" {
		t.Errorf("message and suspension of a suspended Widget's ConfigMap: got %s, want one,true", got)
	}
	kubectl(t, "", in+"annotate widget w stagger.dev/suspend-")
	await("widget/w", "jsonpath={.status.observedMessage}=two")

	if got := kubectl(t, "", in+"get widget w -o jsonpath={.metadata.finalizers[*]}"); got == "" {
		t.Error("the Widget has no finalizer")
	}
	kubectl(t, "", in+"delete widget w --timeout 1m")
	await("configmap/w", "delete")

	kubectl(t, "", "-n controllers delete --timeout 1m --cascade=foreground deployment example-"+tenant)
	log, err := os.ReadFile(filepath.Join(cluster.Dir, "pods",
		"controllers_"+strings.TrimPrefix(pod, "pod/")+"_controller.log"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"msg":"reconciling"`, "Stopping and waiting"} {
		if !strings.Contains(string(log), want) {
			t.Errorf("the log lacks %s, so LOG_LEVEL or SIGTERM did not arrive:\n%s", want, log)
		}
	}
}

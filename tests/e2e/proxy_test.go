//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

const (
	proxyContainer = "stagger-proxy"
	enforceLabel   = "pod-security.kubernetes.io/enforce"
	// restricted is the part of a class that has the API server refuse a pod below that Pod Security level.
	restricted = "\nnamespaceLabels: {" + enforceLabel + ": restricted}\n"
)

// A realClient is a program that watches the whole cluster, and knows nothing of Stagger.
type realClient interface {
	// install applies its class, which names no tenant and has no clusterRights, and gives the version.
	install() (version string)
	// createWork makes an object of a kind that the program watches.
	createWork(namespace, name string) client.Object
	// hasSeen says whether the program in the pod knows of that object.
	hasSeen(pod *corev1.Pod, namespace, name string) (bool, error)
}

func TestProxy(t *testing.T) {
	site := newInstallation(t, defaultNamespace)
	site.follow(t, "With Helm")
	world, sources := joinCluster(t)
	python := func(c *scenario.Case) pythonClient { return pythonClient{Case: c, sources: sources} }
	// The group ends only when its parallel tests have.
	t.Run("clients", func(t *testing.T) {
		for name, test := range map[string]func(*scenario.Case){
			"traefik":            testTraefik,
			"kube-state-metrics": testKubeStateMetrics,
			"python":             func(c *scenario.Case) { testPython(python(c)) },
			"refused":            func(c *scenario.Case) { testRefusalAtStart(python(c)) },
			"own-token":          func(c *scenario.Case) { testOwnToken(python(c)) },
			"https-proxy":        func(c *scenario.Case) { testHTTPSProxy(python(c)) },
			"host-network":       func(c *scenario.Case) { testHostNetwork(python(c)) },
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c := world.Case(t, name)
				t.Cleanup(func() { reportLogs(c) })
				test(c)
			})
		}
	})
	if t.Failed() {
		return
	}
	// Every client may have been skipped.
	if kubectl(t, "get pods -A -l stagger.dev/context -o name") != "" {
		checkUpgradeKeepsProxies(t, site)
	}
	site.removeFully(t, "Uninstall with Helm")
}

// The next release has a proxy of its own, which a running copy must not get.
func checkUpgradeKeepsProxies(t *testing.T, site *installation) {
	const getPods = "get pods -A -l stagger.dev/context -o jsonpath={.items[*].metadata.uid}"
	before := kubectl(t, getPods)
	site.installNext(t)
	kubectl(t, "annotate ctx --all -A --overwrite stagger.dev/reconcile=upgraded")
	await(t, "ctx --all -A", "jsonpath={.status.lastHandledReconcile}=upgraded")
	if now := kubectl(t, getPods); now != before {
		t.Errorf("the controllers' pods are %q; they were %q", now, before)
	}
	if images := site.follow(t, "The proxy's image"); images != "stagger.local/stagger-proxy:dev" {
		t.Errorf("the workloads name the proxy's images %q, want only the old one", images)
	}
}

func reportLogs(c *scenario.Case) {
	if c.T.Failed() {
		pods, _ := tryKubectl("", "get pods -A --no-headers -l stagger.dev/context="+c.Name)
		for line := range strings.Lines(pods) {
			fields := strings.Fields(line)
			out, err := tryKubectl("", "logs --all-containers --prefix --tail 20 -n "+fields[0]+" "+fields[1])
			c.T.Logf("%s (error: %v)\n%s", line, err, out)
		}
	}
}

// confined is a real client that runs for two tenants, beside a namespace that has no Context.
type confined struct {
	*scenario.Case
	program        realClient
	version        string
	a, b, outsider string
	// outsiders are the objects in the third namespace, as they were created.
	outsiders []client.Object
}

// startConfined shows that each copy lists and watches its own tenant's objects, and no others.
func startConfined(c *scenario.Case, program realClient) *confined {
	f := &confined{Case: c, program: program, a: c.Name + "-a", b: c.Name + "-b", outsider: c.Name + "-outsider"}
	for _, namespace := range []string{f.a, f.b, f.outsider} {
		c.Must(c.Client.Create(c.T.Context(), scenario.NamespaceNamed(namespace)))
	}
	f.createEverywhere("listed")
	f.version = program.install()
	c.SetContext(f.a, "")
	c.SetContext(f.b, "")
	for _, tenant := range []string{f.a, f.b} {
		c.Await(tenant, scenario.Runs(f.version))
		f.awaitSeen(tenant, "listed")
	}
	f.createEverywhere("watched")
	f.expectOnlyOwn("listed", "watched")
	return f
}

func (f *confined) createEverywhere(name string) {
	f.outsiders = append(f.outsiders, f.program.createWork(f.outsider, name))
	f.program.createWork(f.a, name)
	f.program.createWork(f.b, name)
}

func (f *confined) awaitSeen(tenant, name string) {
	f.T.Helper()
	f.Eventually(func() error {
		if seen, err := f.program.hasSeen(f.Pod(tenant), tenant, name); !seen {
			return fmt.Errorf("the copy of %s has not seen %s (error: %w)", tenant, name, err)
		}
		return nil
	})
}

// expectOnlyOwn first has each copy see a later object, so that it has had the time to see the named ones.
func (f *confined) expectOnlyOwn(names ...string) {
	f.T.Helper()
	later := "after-" + names[len(names)-1]
	for _, tenant := range []string{f.a, f.b} {
		f.program.createWork(tenant, later)
		f.awaitSeen(tenant, later)
		for _, name := range names {
			f.awaitSeen(tenant, name)
			for _, other := range []string{f.a, f.b, f.outsider} {
				seen, err := f.program.hasSeen(f.Pod(tenant), other, name)
				f.Must(err)
				if seen && other != tenant {
					f.T.Errorf("the copy of %s has seen %s/%s", tenant, other, name)
				}
			}
		}
	}
	for _, created := range f.outsiders {
		now, _ := created.DeepCopyObject().(client.Object)
		f.Must(f.Get(now))
		if created.GetResourceVersion() != now.GetResourceVersion() {
			f.T.Errorf("an object in the third namespace was changed: %v", now)
		}
	}
}

// checkAll is what every real client goes through once it runs.
func (f *confined) checkAll() {
	f.checkRestricted()
	f.checkTokenAloneIsRefused()
	f.checkProxyRestart()
	f.checkPause()
	f.checkNothingIsRefused()
}

func (f *confined) checkRestricted() {
	pod := f.Pod(f.a)
	namespace := scenario.NamespaceNamed(pod.Namespace)
	f.Must(f.Get(namespace))
	if namespace.Labels[enforceLabel] != "restricted" || !f.proxyStatus(pod).Ready {
		f.T.Errorf("want a ready proxy in a restricted namespace; it has the labels %v", namespace.Labels)
	}
}

// checkTokenAloneIsRefused asks the API server itself, as the copy's ServiceAccount.
func (f *confined) checkTokenAloneIsRefused() {
	pod := f.Pod(f.a)
	token := kubectl(f.T, "create token -n "+pod.Namespace+" "+pod.Spec.ServiceAccountName)
	list := "--token " + token + " get configmaps "
	kubectl(f.T, list+"-n "+f.a)
	for _, where := range []string{"-A", "-n " + f.b, "-n " + f.outsider, "-n " + f.Pod(f.b).Namespace} {
		if _, err := tryKubectl("", list+where); err == nil || !strings.Contains(err.Error(), "Forbidden") {
			f.T.Errorf("a list of ConfigMaps with %s gives %v, want it refused", where, err)
		}
	}
}

func (f *confined) checkProxyRestart() {
	before := f.Pod(f.a)
	id := strings.TrimPrefix(f.proxyStatus(before).ContainerID, "containerd://")
	kill := exec.Command("ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", id)
	if out, err := kill.CombinedOutput(); err != nil {
		f.T.Fatalf("killing the proxy: %v\n%s", err, out)
	}
	f.createEverywhere("while-down")
	f.Eventually(func() error {
		if status := f.proxyStatus(f.Pod(f.a)); status.RestartCount == 0 || !status.Ready {
			return fmt.Errorf("the proxy has not come back: %v", &status)
		}
		return nil
	})
	f.expectOnlyOwn("listed", "while-down")
	f.StillRuns(f.a, before)
	f.expectNoRestart(f.a)
}

func (f *confined) checkPause() {
	bystander := f.Pod(f.b)
	f.SetContext(f.a, "paused: true")
	f.Await(f.a, scenario.Paused)
	if left := f.Pods(f.a); len(left) > 0 {
		f.T.Errorf("Paused is true beside the pod %s", left[0].Name)
	}
	f.createEverywhere("while-paused")
	f.awaitSeen(f.b, "while-paused")

	f.SetContext(f.a, "paused: false")
	f.Await(f.a, scenario.Runs(f.version))
	f.expectOnlyOwn("listed", "while-paused")
	f.StillRuns(f.b, bystander)
	f.expectNoRestart(f.b)
}

// checkNothingIsRefused reads the log of the proxy that has run from the start.
func (f *confined) checkNothingIsRefused() {
	pod := f.Pod(f.b)
	log := kubectl(f.T, "logs -c "+proxyContainer+" -n "+pod.Namespace+" "+pod.Name)
	if strings.Contains(log, `"msg":"Refused"`) {
		f.T.Errorf("RBAC refused a request of a controller that has all its rights:\n%s", log)
	}
}

func (f *confined) expectNoRestart(tenant string) {
	f.T.Helper()
	for _, status := range f.Pod(tenant).Status.ContainerStatuses {
		if status.RestartCount != 0 {
			f.T.Errorf("the container %s of %s restarted: %v", status.Name, tenant, &status.LastTerminationState)
		}
	}
}

func (f *confined) proxyStatus(pod *corev1.Pod) corev1.ContainerStatus {
	f.T.Helper()
	statuses := pod.Status.InitContainerStatuses
	i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == proxyContainer })
	if i < 0 {
		f.T.Fatalf("the pod %s/%s has no proxy", pod.Namespace, pod.Name)
	}
	return statuses[i]
}

//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// pythonClient is tests/e2e/python-client, as a plain package.
type pythonClient struct {
	*scenario.Case
	sources string
	// edits are pairs of a text in the package and what replaces it.
	edits []string
	// privileged leaves out the Pod Security level.
	privileged bool
}

func (p pythonClient) install() string {
	needCondaImage(p.T, "python-client")
	manifest, err := os.ReadFile("tests/e2e/testdata/python-client.yaml")
	p.Must(err)
	p.Publish(firstVersion, strings.NewReplacer(p.edits...).Replace(string(manifest)))
	p.Channel("stable", firstVersion)
	class := "source: {url: " + p.sources + "/CLASS, secretRef: {name: sources}}"
	if !p.privileged {
		class += restricted
	}
	p.SetClass(class)
	return firstVersion
}

func (p pythonClient) createWork(namespace, name string) client.Object {
	return p.Apply(fmt.Sprintf(
		"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {mark: me}}}", namespace, name))
}

func (p pythonClient) hasSeen(pod *corev1.Pod, namespace, name string) (bool, error) {
	log, err := tryKubectl("", "logs -c controller -n "+pod.Namespace+" "+pod.Name)
	return slices.Contains(strings.Split(log, "\n"), "saw "+namespace+"/"+name), err
}

// run starts the program once more in the controller's container, and gives what it prints.
func (p pythonClient) run(tenant, arguments string) string {
	pod := p.Pod(tenant)
	return kubectl(p.T,
		"exec -c controller -n "+pod.Namespace+" "+pod.Name+" -- /opt/conda/bin/python /controller.py "+arguments)
}

func testPython(p pythonClient) {
	f := startConfined(p.Case, p)
	pod := p.Pod(f.a)
	await(p.T, "-n "+f.a+" configmap/watched", "jsonpath={.metadata.annotations.marked-by}="+pod.Namespace)
	p.checkInitContainer(f.a)

	server := kubectl(p.T, "get service kubernetes -o jsonpath=https://{.spec.clusterIP}")
	if status := p.run(f.a, "list config_map"); status != "200" {
		p.T.Errorf("a list through the proxy got %s", status)
	}
	if status := p.run(f.a, "direct "+server); status != "403" {
		p.T.Errorf("the same list around the proxy got %s", status)
	}
	f.checkAll()
	p.checkLeaseIsReleased(f.a)
	p.checkRefusalIsReported(f.b)
}

func (p pythonClient) checkInitContainer(tenant string) {
	pod := p.Pod(tenant)
	want := []string{tenant, pod.Namespace}
	slices.Sort(want)
	seen := kubectl(p.T, "logs -c namespaces -n "+pod.Namespace+" "+pod.Name)
	if !slices.Equal(strings.Fields(seen), want) {
		p.T.Errorf("the init container saw the namespaces %q, want %q", seen, want)
	}
}

// The program releases its Lease seconds after SIGTERM, which works only if the proxy ends last.
func (p pythonClient) checkLeaseIsReleased(tenant string) {
	pod := p.Pod(tenant)
	getHolder := "get lease python-client -o jsonpath={.spec.holderIdentity} -n " + pod.Namespace
	if holder := kubectl(p.T, getHolder); holder != pod.Name {
		p.T.Fatalf("the Lease is held by %q, want %s", holder, pod.Name)
	}
	p.SetContext(tenant, "paused: true")
	p.Await(tenant, scenario.Paused)
	if holder := kubectl(p.T, getHolder); holder != "" {
		p.T.Errorf("after the pause, the Lease is still held by %s", holder)
	}
}

func (p pythonClient) checkRefusalIsReported(tenant string) {
	context := "-n " + tenant + " ctx/" + p.Name
	if status := p.run(tenant, "list secret"); status != "403" {
		p.T.Fatalf("a list of Secrets, which the package's role lacks, got %s", status)
	}
	kubectl(p.T, "annotate --overwrite "+context+" stagger.dev/reconcile=after-refusal")
	p.awaitRefusedSecrets(tenant)
}

func (p pythonClient) awaitRefusedSecrets(tenant string) {
	for _, field := range []string{"request", "rule"} {
		get := "-n " + tenant + " get ctx/" + p.Name + " -o jsonpath={.status.refusals[0]." + field + "}"
		awaitMatch(p.T, get, "a list of Secrets",
			func(text string) bool { return strings.Contains(text, "list") && strings.Contains(text, "secrets") })
	}
}

// Nobody asks for this refusal: the operator reads the proxy's log by itself, half a minute after a start.
func testRefusalAtStart(p pythonClient) {
	p.edits = []string{"args: [namespaces]", "args: [list, secret]"}
	version := p.install()
	tenant := p.Tenant("a", "")
	p.Await(tenant, scenario.Runs(version))
	p.awaitRefusedSecrets(tenant)
}

// Hardened charts turn the automatic token off, and mount one of their own in its place.
func testOwnToken(p pythonClient) {
	const mount = "        volumeMounts:\n" +
		"        - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}\n"
	p.edits = []string{"        args:", mount + "        args:", "      initContainers:\n", `
      automountServiceAccountToken: false
      volumes:
      - name: token
        projected:
          defaultMode: 0444
          sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3607}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
      initContainers:
`}
	f := startConfined(p.Case, p)
	p.checkInitContainer(f.a)
	if automount := p.Pod(f.a).Spec.AutomountServiceAccountToken; automount == nil || *automount {
		p.T.Error("the pod no longer turns the automatic token off")
	}
}

// Nothing listens on the port, so a request that is sent to HTTPS_PROXY fails.
func testHTTPSProxy(p pythonClient) {
	const variable = "        - {name: HTTPS_PROXY, value: 'http://127.0.0.1:9'}\n"
	p.edits = []string{
		"        env:\n", "        env:\n" + variable,
		"        args: [namespaces]\n", "        args: [namespaces]\n        env:\n" + variable,
	}
	f := startConfined(p.Case, p)
	p.checkInitContainer(f.a)
	if !slices.ContainsFunc(p.Pod(f.a).Spec.Containers[0].Env, func(variable corev1.EnvVar) bool {
		return variable.Name == "HTTPS_PROXY" && variable.Value != ""
	}) {
		p.T.Error("the controller has lost its HTTPS_PROXY")
	}
}

// The two tenants' proxies share the one node's loopback.
func testHostNetwork(p pythonClient) {
	p.privileged = true
	p.edits = []string{"      initContainers:\n", "      hostNetwork: true\n      initContainers:\n"}
	f := startConfined(p.Case, p)
	for _, tenant := range []string{f.a, f.b} {
		p.checkInitContainer(tenant)
		if pod := p.Pod(tenant); pod.Status.PodIP != pod.Status.HostIP || f.proxyStatus(pod).RestartCount != 0 {
			p.T.Errorf("want a proxy that started at once on the host's network, got %v", &pod.Status)
		}
	}
	f.checkProxyRestart()
}

package sidecar

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func parse(t rapid.TB, manifest string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

// attach gives the spec of a pod in the namespace own. Each of the others is a kind and further fields.
func attach(t rapid.TB, name, spec string, others ...string) (pod corev1.PodSpec, _ error) {
	t.Helper()
	workload := parse(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: own},
  spec: {template: {spec: {%s}}}}`, name, spec))
	objects := []*unstructured.Unstructured{workload}
	for _, other := range others {
		objects = append(objects,
			parse(t, "{apiVersion: v1, metadata: {name: other, namespace: own}, kind: "+other+"}"))
	}
	if err := Add(workload, "proxy"); err != nil {
		return pod, err
	}
	config := Config{Image: "proxy", Namespaces: []string{"tenant", "own"}, Port: FreePort(objects)}
	if _, err := Attach(workload, objects, config); err != nil {
		return pod, err
	}
	return pod, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(
		at(workload.Object, "spec", "template", "spec"), &pod, true)
}

func mustAttach(t rapid.TB, spec string, others ...string) corev1.PodSpec {
	t.Helper()
	pod, err := attach(t, "c", spec, others...)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

// environment does what a kubelet does. inherited stands for envFrom, and every valueFrom gives "from".
func environment(t rapid.TB, container corev1.Container, inherited map[string]string) map[string]string {
	t.Helper()
	values, seen := map[string]string{}, map[string]bool{}
	maps.Copy(values, inherited)
	for _, variable := range container.Env {
		if seen[variable.Name] {
			t.Errorf("%s stands twice, which the API server refuses in an apply", variable.Name)
		}
		value := variable.Value
		for name, earlier := range values {
			value = strings.ReplaceAll(value, "$("+name+")", earlier)
		}
		if variable.ValueFrom != nil {
			value = "from"
		}
		values[variable.Name], seen[variable.Name] = value, true
	}
	return values
}

func mountsOf(container corev1.Container) (mounts []string) {
	for _, mount := range container.VolumeMounts {
		mounts = append(mounts, mount.Name+" at "+mount.MountPath)
	}
	return mounts
}

func TestAPackagesOwnTokenVolumeIsLinked(t *testing.T) {
	pod := mustAttach(t, `automountServiceAccountToken: false,
  containers: [{name: c, volumeMounts: [{name: own, mountPath: /run/secrets/kubernetes.io/serviceaccount/}]},
    {name: without}],
  volumes: [{name: own, projected: {sources: [{serviceAccountToken: {path: token}},
    {configMap: {name: ca, items: [{key: a, path: ca.crt}, {key: b, path: more/service-ca.crt}]}}]}}]`)
	want := []string{"own at " + linkDir, stateVolume + " at " + AccountDir}
	if got := mountsOf(pod.Containers[0]); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if without := pod.Containers[1]; len(without.Env)+len(without.VolumeMounts) > 0 || len(pod.Volumes) != 3 {
		t.Errorf("a container without a token has got something: %+v", pod)
	}
	if args := pod.InitContainers[0].Args; !slices.Contains(args, "--links=more,namespace,token") {
		t.Errorf("the proxy's arguments are %v", args)
	}
}

func TestAPodWithoutATokenStaysAsItIs(t *testing.T) {
	const off = "ServiceAccount, automountServiceAccountToken: false"
	pod := mustAttach(t, "serviceAccountName: other, containers: [{name: c}]", off)
	if len(pod.InitContainers)+len(pod.Volumes)+len(pod.Containers[0].Env) > 0 {
		t.Errorf("got %+v", pod)
	}
	pod = mustAttach(t, "serviceAccountName: other, automountServiceAccountToken: true, containers: [{name: c}]", off)
	if len(pod.InitContainers) != 1 {
		t.Errorf("the pod's own setting does not win: %+v", pod)
	}
}

func TestTheProxyGoesToTheAPIServerThatThePackageNames(t *testing.T) {
	pod := mustAttach(t, `containers: [{name: c, env: [{name: KUBERNETES_SERVICE_HOST, value: api.example.com},
  {name: URL, value: "https://$(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)"}]}]`)
	if got := environment(t, pod.InitContainers[0], nil)["KUBERNETES_SERVICE_HOST"]; got != "api.example.com" {
		t.Errorf("the proxy goes to %q", got)
	}
	if got := environment(t, pod.Containers[0], nil)["URL"]; got != "https://127.0.0.1:29443" {
		t.Errorf("the controller goes to %q", got)
	}
}

func TestThePortIsNoneThatTheCopyMentions(t *testing.T) {
	pod := mustAttach(t, `containers: [{name: c, args: ["--listen=:29443"], ports: [{containerPort: 29444}]}]`,
		`ConfigMap, data: {config: "port: 29445, size: 294460"}`)
	if got := pod.InitContainers[0].Args[0]; got != "--listen=127.0.0.1:29446" {
		t.Errorf("got %s", got)
	}
}

func TestPodsOnTheHostsNetworkGetAnAddressOfTheirOwn(t *testing.T) {
	seen := map[string]bool{}
	for i := range 100 {
		pod, err := attach(t, fmt.Sprint("c", i), "hostNetwork: true, containers: [{name: c}]")
		if err != nil {
			t.Fatal(err)
		}
		host := environment(t, pod.Containers[0], nil)["KUBERNETES_SERVICE_HOST"]
		if seen[host] || !netip.MustParseAddr(host).IsLoopback() || pod.Containers[0].Ports[0].HostIP != host {
			t.Errorf("workload %d listens on %s, with the ports %v", i, host, pod.Containers[0].Ports)
		}
		seen[host] = true
	}
}

func TestTheSidecarFitsItsPod(t *testing.T) {
	proxy := mustAttach(t, "securityContext: {runAsUser: 0}, hostPID: true, containers: [{name: c}]").InitContainers[0]
	if user := proxy.SecurityContext.RunAsUser; user == nil || *user != nonRootUser {
		t.Errorf("in a pod that runs as root, its user is %v", user)
	}
	if program := proxy.Lifecycle.PostStart.Exec.Command[0]; program != "/stagger-proxy" {
		t.Errorf("where process 1 is another one, the hook runs %s", program)
	}
}

func TestWhatTheSidecarRefuses(t *testing.T) {
	for container, want := range map[string]string{
		"volumeMounts: [{mountPath: " + AccountDir + "/token}]":       "container c mounts a volume at",
		"volumeMounts: [{mountPath: /run/stagger}]":                   "container c mounts a volume at",
		`env: [{name: KUBERNETES_SERVICE_HOST, value: "$(HOST_IP)"}]`: "takes KUBERNETES_SERVICE_HOST from",
		"envFrom: [{configMapRef: {name: other}}]":                    "takes KUBERNETES_SERVICE_HOST from",
	} {
		_, err := attach(t, "c", "containers: [{name: c, "+container+"}]",
			"ConfigMap, data: {KUBERNETES_SERVICE_HOST: api.example.com}")
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", container, err, want)
		}
	}
}

func TestRequestsToTheSidecarPassNoWebProxy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var env, data []string
		inherited, before := map[string]string{}, map[string]string{}
		for _, name := range []string{"HTTPS_PROXY", "NO_PROXY", "no_proxy"} {
			switch rapid.IntRange(0, 3).Draw(t, name) {
			case 1:
				env, before[name] = append(env, "{name: "+name+", value: of-"+name+"}"), "of-"+name
			case 2:
				env, before[name] = append(env, "{name: "+name+", valueFrom: {}}"), "from"
			case 3:
				data, before[name], inherited[name] = append(data, name+": kept"), "kept", "kept"
			}
		}
		pod := mustAttach(t,
			"containers: [{name: c, envFrom: [{configMapRef: {name: other}}], env: ["+strings.Join(env, ",")+"]}]",
			"ConfigMap, data: {"+strings.Join(data, ",")+"}")
		after := environment(t, pod.Containers[0], inherited)
		for _, name := range []string{"NO_PROXY", "no_proxy"} {
			want := []string{before[name]}
			if before["HTTPS_PROXY"] != "" {
				want = []string{cmp.Or(before[name], before["NO_PROXY"], before["no_proxy"], "127.0.0.1"), "127.0.0.1"}
			}
			if got := slices.Compact(strings.Split(after[name], ",")); !slices.Equal(got, slices.Compact(want)) {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
	})
}

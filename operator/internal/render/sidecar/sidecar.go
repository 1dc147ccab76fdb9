// Package sidecar puts stagger-proxy into a workload's pods, and makes their containers use it. It is pure.
//
// It works on the manifest's fields and not on Go types, which would drop what they do not know and add what the
// package has left out.
package sidecar

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// Config is what a copy's proxies are told.
type Config struct {
	// Image is the revision's, and MirroredImage the same in the class's imageRegistry.
	Image, MirroredImage string
	Namespaces           []string
	// Rules are the copy's rights over the whole cluster, but for those on its own Namespaces.
	Rules []rbacv1.PolicyRule
	Port  int
}

// nonRootUser is the one that the proxy's image names.
const nonRootUser = int64(65532)

type fields = map[string]any

// Add gives a workload as much of the sidecar as a patch may change. It goes last for now, so that a patch which
// counts the package's init containers still finds them.
func Add(workload *unstructured.Unstructured, image string) error {
	pod := at(workload.Object, "spec", "template", "spec")
	if pod == nil {
		return nil // The API server refuses it.
	}
	if indexOf(slices.Concat(list(pod, "initContainers"), list(pod, "containers")), inventory.ProxyContainer) >= 0 {
		return fmt.Errorf("it has a container named %s, and so has the proxy; rename it in the package",
			inventory.ProxyContainer)
	}
	pod["initContainers"] = append(list(pod, "initContainers"), newContainer(image))
	return nil
}

func newContainer(image string) fields {
	return fields{
		"name":  inventory.ProxyContainer,
		"image": image,
		// A quota on limits refuses a pod that lacks any of them.
		"resources": fields{
			"requests": fields{"cpu": "10m", "memory": "24Mi"},
			"limits":   fields{"cpu": "1", "memory": "64Mi"},
		},
		"securityContext": fields{
			"allowPrivilegeEscalation": false,
			"capabilities":             fields{"drop": []any{"ALL"}},
			"readOnlyRootFilesystem":   true,
			"runAsNonRoot":             true,
			"seccompProfile":           fields{"type": "RuntimeDefault"},
		},
	}
}

// Attach completes what Add has begun, once the patches have been applied. A pod that has no token loses the sidecar
// again. objects are those of the copy and the shared ones.
func Attach(
	workload *unstructured.Unstructured, objects []*unstructured.Unstructured, config Config,
) (hasToken bool, _ error) {
	pod := at(workload.Object, "spec", "template", "spec")
	if pod == nil {
		return false, nil
	}
	proxy, others := newContainer(config.MirroredImage), list(pod, "initContainers")
	if i := indexOf(others, inventory.ProxyContainer); i >= 0 { // A patch may have replaced the whole list.
		proxy = others[i].(fields)
		others = slices.Delete(others, i, i+1)
	}
	setList(pod, "initContainers", others)

	neighbours := slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool {
		return obj.GetAPIVersion() != "v1" || obj.GetNamespace() != workload.GetNamespace()
	})
	clients, links, err := redirectAccounts(pod, mountsToken(workload, pod, neighbours))
	if err != nil || len(clients) == 0 {
		return false, err
	}
	if err := refuseUnfit(workload, pod, config); err != nil {
		return false, err
	}
	host := hostFor(workload, pod)
	for _, client := range clients {
		if err := redirectRequests(client, proxy, host, config.Port, neighbours); err != nil {
			return false, err
		}
		bypassWebProxy(client, host, neighbours)
	}
	complete(proxy, pod, host, links, config)
	// Init containers may use the API too, so the proxy starts first. A kubelet then ends it last.
	pod["initContainers"] = slices.Insert(others, 0, any(proxy))
	annotations := workload.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[inventory.ProxyImageAnnotation] = config.Image
	workload.SetAnnotations(annotations)
	return true, nil
}

func refuseUnfit(workload *unstructured.Unstructured, pod fields, config Config) error {
	if !slices.Contains(config.Namespaces, workload.GetNamespace()) {
		return fmt.Errorf("it runs in the namespace %s, which is neither the tenant's nor the copy's own; "+
			"give it no namespace", workload.GetNamespace())
	}
	if at(pod, "os")["name"] == "windows" || at(pod, "nodeSelector")["kubernetes.io/os"] == "windows" {
		return errors.New("its pods run on Windows, and the proxy only on Linux; run them on Linux")
	}
	return nil
}

func complete(proxy, pod fields, host string, links []string, config Config) {
	listen := "--listen=" + net.JoinHostPort(host, strconv.Itoa(config.Port))
	args := []any{listen, "--namespaces=" + strings.Join(config.Namespaces, ",")}
	if reads := readsAmong(config.Rules); len(reads) > 0 {
		encoded, _ := json.Marshal(reads) // It holds only text.
		// A kubelet would take $(NAME) in an argument for a variable.
		args = append(args, "--cluster-rules="+strings.ReplaceAll(string(encoded), "$", "$$"))
	}
	proxy["args"] = append(args, "--links="+strings.Join(links, ","))
	proxy["restartPolicy"] = "Always"
	proxy["volumeMounts"] = append(list(proxy, "volumeMounts"), proxyMounts()...)

	// A kubelet starts the next container only once this hook has ended, and so once the proxy listens. A startup
	// probe would do the same a second later. The hook needs no path in the image, unless process 1 is another one.
	program := "/proc/1/exe"
	if pod["shareProcessNamespace"] == true || pod["hostPID"] == true {
		program = "/stagger-proxy"
	}
	proxy["lifecycle"] = fields{"postStart": fields{"exec": fields{"command": []any{program, "wait", listen}}}}

	security := at(proxy, "securityContext")
	if security != nil && at(pod, "securityContext")["runAsUser"] == int64(0) {
		security["runAsUser"] = cmp.Or(security["runAsUser"], any(nonRootUser))
	}
	if pod["hostNetwork"] == true {
		declareHostPort(pod, host, config.Port)
	}
}

func readsAmong(rules []rbacv1.PolicyRule) (reads []rbacv1.PolicyRule) {
	for _, rule := range rules {
		rule.Verbs = slices.DeleteFunc(slices.Clone(rule.Verbs), func(verb string) bool {
			return !slices.Contains(rbac.Reads, verb)
		})
		if len(rule.Verbs) > 0 && len(rule.Resources) > 0 {
			reads = append(reads, rule)
		}
	}
	return reads
}

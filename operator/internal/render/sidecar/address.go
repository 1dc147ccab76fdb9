package sidecar

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// firstPort is no program's default, and lies below both the node ports and those that Linux hands out.
const firstPort = 29443

var number = regexp.MustCompile(`[0-9]+`)

// FreePort gives a port that a copy's objects mention nowhere, whether as a port, in an argument or in a file.
func FreePort(objects []*unstructured.Unstructured) int {
	encoded, _ := json.Marshal(objects) // They were decoded from JSON.
	port, mentioned := firstPort, number.FindAllString(string(encoded), -1)
	for slices.Contains(mentioned, strconv.Itoa(port)) {
		port++
	}
	return port
}

// hostFor gives the address on which the proxy listens. Pods on the host's network share one loopback interface, so
// there each workload gets an address of its own.
func hostFor(workload *unstructured.Unstructured, pod fields) string {
	if pod["hostNetwork"] != true {
		return "127.0.0.1"
	}
	sum := sha256.Sum256([]byte(workload.GetNamespace() + "/" + workload.GetName()))
	return netip.AddrFrom4([4]byte{127, 1 + sum[0]%254, sum[1], 1 + sum[2]%254}).String()
}

// redirectRequests points a container at the proxy. If the package has named an API server, the proxy takes that.
func redirectRequests(container, proxy fields, host string, port int, neighbours []*unstructured.Unstructured) error {
	redirected := []any{
		fields{"name": "KUBERNETES_SERVICE_HOST", "value": host},
		fields{"name": "KUBERNETES_SERVICE_PORT", "value": strconv.Itoa(port)},
		fields{"name": "KUBERNETES_SERVICE_PORT_HTTPS", "value": strconv.Itoa(port)},
	}
	env := list(container, "env")
	defined, _ := variablesOf(container, neighbours)
	for _, variable := range redirected {
		name := text(variable, "name")
		if !slices.Contains(defined, name) {
			continue
		}
		i := indexOf(env, name)
		if i < 0 || strings.Contains(text(env[i], "value"), "$(") {
			return fmt.Errorf("container %s takes %s from envFrom or from other variables, which the proxy does "+
				"not have; write it out in env with a patch", text(container, "name"), name)
		}
		if indexOf(list(proxy, "env"), name) < 0 {
			proxy["env"] = append(list(proxy, "env"), env[i])
		}
		env = slices.Delete(env, i, i+1)
	}
	// They go first, because a variable can refer only to earlier ones.
	container["env"] = append(redirected, env...)
	return nil
}

// declareHostPort makes the scheduler keep two pods with the same address apart. The port goes on an ordinary
// container, because older schedulers overlook a sidecar's.
func declareHostPort(pod fields, host string, port int) {
	if containers := list(pod, "containers"); len(containers) > 0 && at(containers[0]) != nil {
		first := at(containers[0])
		first["ports"] = append(list(first, "ports"),
			fields{"containerPort": int64(port), "hostPort": int64(port), "hostIP": host, "protocol": "TCP"})
	}
}

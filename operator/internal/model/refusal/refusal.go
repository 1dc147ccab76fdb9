// Package refusal is the format in which stagger-proxy logs the requests that RBAC refuses, and in which the operator
// reads them. A revision keeps its proxy's image, so every later operator must read this format. It imports only the
// standard library, because the proxy links it.
package refusal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// The proxy logs JSON, one object on each line. These are the values of "msg" that have a Request under Key.
const (
	// Refused is logged when RBAC first refuses a request, and now and then while it goes on doing so.
	Refused = "Refused"
	// Allowed is logged when a request that was refused has been let through.
	Allowed = "Allowed"
	Key     = "request"
)

// Request is what RBAC was asked. It has either a Resource or a Path.
type Request struct {
	Verb  string `json:"verb"`
	Group string `json:"group,omitempty"`
	// Resource is spelled as in a rule, such as pods or pods/exec.
	Resource string `json:"resource,omitempty"`
	// Namespace is empty for a cluster-wide kind.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Path      string `json:"path,omitempty"`
}

// Compare orders requests by what they ask for.
func Compare(a, b Request) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Name, b.Name))
}

// Standing gives, in order, the requests that the logs of some proxies show as refused and not as allowed since.
// It leaves out the objects' names, which differ from run to run. It skips lines that it does not understand.
func Standing(logs ...[]byte) []Request {
	all := map[Request]bool{}
	for _, log := range logs {
		refused := map[Request]bool{}
		for line := range bytes.Lines(log) {
			var entry struct {
				Message string  `json:"msg"`
				Request Request `json:"request"`
			}
			if json.Unmarshal(line, &entry) != nil || entry.Request.Verb == "" {
				continue
			}
			switch entry.Message {
			case Refused:
				refused[entry.Request] = true
			case Allowed:
				delete(refused, entry.Request)
			}
		}
		for request := range refused {
			request.Name = ""
			all[request] = true
		}
	}
	return slices.SortedFunc(maps.Keys(all), Compare)
}

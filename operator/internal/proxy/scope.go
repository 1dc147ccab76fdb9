package proxy

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/proxy/merge"
)

// Rule is a right that the controller holds over the whole cluster, in the form of RBAC but without wildcards.
type Rule struct {
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	Verbs         []string `json:"verbs"`
	ResourceNames []string `json:"resourceNames"`
}

// scope is what the controller can see of the cluster.
type scope struct {
	namespaces []string
	rules      []Rule
}

func newScope(namespaces []string, rules []Rule) scope {
	namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	own := Rule{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get", "list", "watch"},
		ResourceNames: namespaces}
	return scope{namespaces: namespaces, rules: append(slices.Clone(rules), own)}
}

// split says how to answer a get, list or watch that names no namespace. If passes is true, the API server gets the
// request as it is. Otherwise the answer is made of the parts, and a get of a cluster-wide kind has none.
func (s scope) split(verb string, resource schema.GroupResource, namespaced bool, name string,
) (parts []merge.Part, passes bool) {
	if namespaced {
		return s.namespaceParts(), false
	}
	if verb == "get" {
		// An object that a list shows must not be said to be missing, even if RBAC then refuses the get.
		names, all := s.granted(resource, "get", "list", "watch")
		return nil, all || slices.Contains(names, name)
	}
	names, all := s.granted(resource, "list", "watch")
	if all {
		return nil, true
	}
	for _, granted := range names {
		if name == "" || name == granted {
			parts = append(parts, merge.Part{Name: granted})
		}
	}
	return parts, false
}

func (s scope) namespaceParts() []merge.Part {
	var parts []merge.Part
	for _, namespace := range s.namespaces {
		parts = append(parts, merge.Part{Namespace: namespace})
	}
	return parts
}

// granted returns the sorted names of the objects for which a rule has one of the verbs, or that one has it for all.
func (s scope) granted(resource schema.GroupResource, verbs ...string) (names []string, all bool) {
	for _, rule := range s.rules {
		if slices.Contains(rule.APIGroups, resource.Group) && slices.Contains(rule.Resources, resource.Resource) &&
			slices.ContainsFunc(rule.Verbs, func(verb string) bool { return slices.Contains(verbs, verb) }) {
			if len(rule.ResourceNames) == 0 {
				return nil, true
			}
			names = append(names, rule.ResourceNames...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), false
}

func isRead(verb string) bool { return verb == "get" || verb == "list" || verb == "watch" }

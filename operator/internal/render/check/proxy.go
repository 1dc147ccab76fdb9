package check

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// Proxy is what a controller behind the proxy sees.
type Proxy struct {
	// Workloads have the sidecar, and see only Namespaces.
	Workloads, Namespaces []string
	// Empty are the cluster-wide resources that the package's roles could read, and that look empty. A resource
	// whose CRD is not in the package is missing here, because nothing tells its scope.
	Empty []string
	// ReadOnly are those that the copy can read, and that the package's roles could also change.
	ReadOnly []string
	// InTenant is true if the copy runs in its tenant's namespace, where no clusterRules reach it.
	InTenant bool
}

// Describe words it, in lines.
func (p Proxy) Describe() []string {
	lines := []string{fmt.Sprintf("The proxy lets %s see only %s.", strings.Join(p.Workloads, " and "),
		strings.Join(p.Namespaces, " and "))}
	switch {
	case p.InTenant:
		lines = append(lines, "The copy runs in the tenant's namespace, so every cluster-wide kind looks empty to it.")
	case len(p.Empty) == 0:
		lines = append(lines, "A cluster-wide kind looks empty unless the copy has a cluster-wide right to read it.")
	default:
		lines = append(lines, "These cluster-wide kinds look empty, as does any other that clusterRules do not grant:")
		for _, resource := range p.Empty {
			lines = append(lines, "  "+resource)
		}
	}
	return lines
}

func isClusterRules(grant rbac.Grant) bool {
	return render.IsClusterRules(strings.TrimPrefix(grant.Role, "ClusterRole "))
}

func (r *rendered) proxy() *Proxy {
	proxy := &Proxy{Namespaces: slices.Compact([]string{r.tenant, r.own})}
	for _, obj := range r.perNamespace {
		if obj.GetAnnotations()[inventory.ProxyImageAnnotation] != "" {
			proxy.Workloads = append(proxy.Workloads, obj.GetKind()+" "+obj.GetName())
		}
	}
	if len(proxy.Workloads) == 0 {
		return nil
	}
	proxy.InTenant = render.RunsInTenant(r.perNamespace, r.tenant)
	var granted []rbacv1.PolicyRule
	var accounts []rbacv1.Subject
	for _, grant := range r.heldIn("") {
		if isClusterRules(grant) {
			granted, accounts = grant.Rules, grant.Subjects
		}
	}
	wanted := rbac.ClusterRoleRules(r.objects, r.tenant, accounts)
	for _, resource := range r.template.ClusterWideResources() {
		switch reads := allowsAny(granted, rbac.Reads, resource); {
		case !reads && allowsAny(wanted, rbac.Reads, resource):
			proxy.Empty = append(proxy.Empty, resource.String())
		case reads && resource != namespaces && allowsAny(wanted, writes, resource) &&
			!allowsAny(granted, writes, resource):
			proxy.ReadOnly = append(proxy.ReadOnly, resource.String())
		}
	}
	return proxy
}

var (
	writes     = []string{"create", "update", "patch", "delete"}
	namespaces = schema.GroupResource{Resource: "namespaces"}
)

func allowsAny(rules []rbacv1.PolicyRule, verbs []string, resource schema.GroupResource) bool {
	return slices.ContainsFunc(verbs, func(verb string) bool {
		allowed, _ := rbac.Allows(rules, verb, resource)
		return allowed
	})
}

func (r *rendered) rulesIn(namespace string) (rules []rbacv1.PolicyRule) {
	for _, grant := range r.heldIn(namespace) {
		rules = append(rules, grant.AllRules(r.objects)...)
	}
	return rules
}

// confinedRights warns of those that confining has taken away, and of one that it cannot.
func (r *rendered) confinedRights(proxy *Proxy) (findings []string) {
	if len(proxy.ReadOnly) > 0 {
		findings = append(findings, fmt.Sprintf("the copy can read %s but no longer change them, as its role allowed; "+
			"if the controller does that at its start, turn it off with a value", policy.Some(proxy.ReadOnly)))
	}
	// RBAC takes a Namespace to be inside itself.
	if allowsAny(r.rulesIn(r.tenant), []string{"update", "patch", "delete"}, namespaces) {
		findings = append(findings, "the copy may change its tenant's Namespace, with the labels for Pod Security "+
			"and for waves; if the tenant can make it do that, remove the right with a patch")
	}
	return findings
}

// watchesOnlyItsOwn finds a package that is set up to watch the namespace that it runs in. Its bindings over the
// whole cluster are for something else, such as Nodes or its metrics, so the proxy would only make it look confined.
func (r *rendered) watchesOnlyItsOwn() []string {
	const cure = "; set the value that makes it watch all namespaces"
	switch held := r.heldIn(r.tenant); {
	case len(held) == 0:
		return nil // noRightInTenant says so.
	case !slices.ContainsFunc(held, r.reachesNamespacedKind):
		return []string{"the controller's rights over the whole cluster cover no namespaced kind, so it cannot " +
			"manage anything in the tenant's namespace" + cure}
	}
	watchable := func(namespace string) []string {
		var names []string
		rules := r.rulesIn(namespace)
		for _, resource := range r.template.NamespacedCRDs() {
			if allowed, _ := rbac.Allows(rules, "list", resource); allowed {
				names = append(names, resource.String())
			}
		}
		return names
	}
	own := watchable(r.own)
	if len(own) == 0 || len(watchable(r.tenant)) > 0 {
		return nil
	}
	return []string{fmt.Sprintf("the controller may list %s in its own namespace, but none of its kinds in the "+
		"tenant's"+cure, own[0])}
}

// reachesNamespacedKind is also true for a role or a resource of which nothing is known.
func (r *rendered) reachesNamespacedKind(grant rbac.Grant) bool {
	if grant.OnlyReviewsAccess() {
		return false
	}
	clusterWide := r.template.ClusterWideResources()
	for _, rule := range grant.Rules {
		for _, group := range rule.APIGroups {
			for _, written := range rule.Resources {
				name, _, _ := strings.Cut(written, "/")
				if !slices.Contains([]string{"tokenreviews", "subjectaccessreviews"}, name) &&
					!slices.Contains(clusterWide, schema.GroupResource{Group: group, Resource: name}) {
					return true
				}
			}
		}
	}
	return grant.Unknown
}

func (r *rendered) voidClusterRules() []string {
	if len(r.settings.ClusterRules) == 0 || !render.RunsInTenant(r.perNamespace, r.tenant) {
		return nil
	}
	return []string{"the copy gets none of the clusterRules, because it runs in the tenant's namespace, where the " +
		"tenant could take it over; remove them, or create the class anew without controllerNamespace"}
}

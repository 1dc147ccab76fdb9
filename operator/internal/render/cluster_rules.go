package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
	"github.com/stagger-operator/stagger/operator/internal/render/sidecar"
)

// This file gives a copy its one ClusterRole, with the class's clusterRules and what the proxy needs, and tells the
// proxy what that role allows.

const clusterRulesPrefix = "stagger-cluster-rules-"

// IsClusterRules reports whether a name is that of a copy's generated ClusterRole and its binding.
func IsClusterRules(name string) bool { return strings.HasPrefix(name, clusterRulesPrefix) }

// grantClusterRules completes a copy's objects, which have been rendered without a problem.
func (t *Template) grantClusterRules(
	objects []*unstructured.Unstructured, rights v1alpha1.ClusterRights, tenant Tenant, patcher *patcher,
	transforms []transform,
) ([]*unstructured.Unstructured, []error) {
	proxied := rights == v1alpha1.ClusterRightsProxy
	if !proxied && len(t.settings.ClusterRules) == 0 {
		return objects, nil
	}
	all, accounts := slices.Concat(t.shared, objects), accountsOf(objects)
	namespaces := slices.Compact([]string{tenant.Namespace, t.settings.ControllerNamespaceFor(tenant.Namespace)})
	var rules []rbacv1.PolicyRule
	// A tenant can run a pod of its own as any ServiceAccount in its namespace.
	if !RunsInTenant(objects, tenant.Namespace) {
		rules = t.settings.filledClusterRules(patcher.scope)
		if proxied {
			rules = append(rules, rbac.Harmless(rbac.ClusterRoleRules(all, tenant.Namespace, accounts))...)
		}
	}
	if proxied {
		config := sidecar.Config{
			Image: tenant.ProxyImage, MirroredImage: inRegistry(t.settings.ImageRegistry, tenant.ProxyImage),
			Namespaces: namespaces, Rules: rules,
		}
		if problems := attachProxy(objects, all, config); len(problems) > 0 {
			return objects, problems
		}
		rules = append(rules, rbacv1.PolicyRule{
			APIGroups: []string{""}, Resources: []string{"namespaces"}, ResourceNames: namespaces, Verbs: rbac.Reads,
		})
	}
	if len(rules) == 0 {
		return objects, nil
	}
	instance := Instance(t.settings.Class, tenant.Namespace)
	sources := clusterRulesSources(instance, rules, accounts)
	if proxied && t.settings.ClusterRights == "" {
		sources = append(sources, t.limitFullAccess(objects, instance)...)
	}
	added, problems := renderAll(sources, patcher, all, transforms...)
	objects = append(objects, added...)
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(applyOrder(kindOf(a)), applyOrder(kindOf(b)))
	})
	return objects, problems
}

// RunsInTenant reports whether any workload of a copy is in its tenant's namespace.
func RunsInTenant(perNamespace []*unstructured.Unstructured, tenant string) bool {
	return slices.ContainsFunc(accountsOf(perNamespace), func(account rbacv1.Subject) bool {
		return account.Namespace == tenant
	})
}

func accountsOf(objects []*unstructured.Unstructured) (accounts []rbacv1.Subject) {
	for _, obj := range objects {
		if !inventory.IsWorkload(kindOf(obj)) {
			continue
		}
		account := rbacv1.Subject{
			Kind: rbacv1.ServiceAccountKind, Namespace: obj.GetNamespace(),
			Name: cmp.Or(inventory.PodTemplateOf(obj).ServiceAccount, "default"),
		}
		if !slices.Contains(accounts, account) {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

func (s Settings) filledClusterRules(scope *scope) (rules []rbacv1.PolicyRule) {
	for _, written := range s.ClusterRules {
		rule := rbacv1.PolicyRule{
			APIGroups: written.APIGroups, Resources: written.Resources, Verbs: written.Verbs,
			NonResourceURLs: written.NonResourceURLs,
		}
		for _, name := range written.ResourceNames {
			filled, _ := expand(name, scope.resolve) // Validate has tried it.
			rule.ResourceNames = append(rule.ResourceNames, filled.string)
		}
		rules = append(rules, rule)
	}
	return rules
}

func attachProxy(objects, all []*unstructured.Unstructured, config sidecar.Config) (problems []error) {
	if config.Image == "" {
		return []error{errors.New("its copies need the proxy, and the operator has no --proxy-image; " +
			"ask an admin to set that flag")}
	}
	attached := false
	config.Port = sidecar.FreePort(objects)
	for _, obj := range objects {
		if !inventory.IsWorkload(kindOf(obj)) {
			continue
		}
		hasToken, err := sidecar.Attach(obj, all, config)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s %s cannot run behind the proxy: %w; or set clusterRights: "+
				"Confine, and limit the controller to ${NAMESPACE} by its own settings",
				obj.GetKind(), obj.GetName(), err))
		}
		attached = attached || hasToken
	}
	if !attached && len(problems) == 0 {
		return []error{fmt.Errorf("no container has a ServiceAccount's token in %s, so none would use the proxy; "+
			"turn automountServiceAccountToken on, or set clusterRights: Confine", sidecar.AccountDir)}
	}
	return problems
}

func clusterRulesSources(instance string, rules []rbacv1.PolicyRule, accounts []rbacv1.Subject) []source {
	metadata := metav1.ObjectMeta{Name: clusterRulesPrefix + instance}
	return []source{
		generated(clusterRoleKind, &rbacv1.ClusterRole{ObjectMeta: metadata, Rules: rules}),
		generated(clusterRoleBindingKind, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metadata, Subjects: accounts, RoleRef: clusterRoleRef(metadata.Name),
		}),
	}
}

func clusterRoleRef(name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacGroup, Kind: clusterRoleKind.Kind, Name: name}
}

// generated gives the source of a role or a binding that Stagger adds to a copy. Its text is final.
func generated(kind schema.GroupKind, typed metav1.Object) source {
	head := &unstructured.Unstructured{}
	head.SetName(typed.GetName())
	return source{
		description: "the " + kind.Kind + " that Stagger adds", object: head,
		perNamespace: true, sorted: true, unpatched: true,
		afterPatches: func(obj *unstructured.Unstructured, _ *scope) {
			obj.Object, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // These types always convert.
			obj.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind.Kind))
		},
	}
}

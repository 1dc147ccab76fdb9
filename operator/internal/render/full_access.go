package render

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// limitFullAccess is for a controller that may do anything, such as one that applies a tenant's manifests. Even in
// one namespace that covers the Namespace itself and its quotas, so the tenant could lift its own Pod Security level.
//
// Such a binding gets Kubernetes' role admin instead, which stops short of those. The sources that come back add what
// that role lacks: reading everything, the package's own kinds, and the other rules of the original.
func (t *Template) limitFullAccess(objects []*unstructured.Unstructured, instance string) (sources []source) {
	all, made := slices.Concat(t.shared, objects), map[string]bool{}
	for _, obj := range objects {
		if kindOf(obj) != roleBindingKind {
			continue
		}
		grant := rbac.GrantOf(obj, all)
		role, isClusterRole := strings.CutPrefix(grant.Role, clusterRoleKind.Kind+" ")
		rules := grant.AllRules(all)
		if !isClusterRole || !slices.ContainsFunc(rules, rbac.AllowsEverything) {
			continue
		}
		_ = unstructured.SetNestedField(obj.Object, "admin", "roleRef", "name") // It has just been read.
		name := role + "-limited-" + instance
		sources = append(sources, generated(roleBindingKind, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName() + "-limited"},
			Subjects:   grant.Subjects, RoleRef: clusterRoleRef(name),
		}))
		if !made[name] {
			made[name] = true
			sources = append(sources, generated(clusterRoleKind, &rbacv1.ClusterRole{
				ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: t.besidesAdmin(rules),
			}))
		}
	}
	return sources
}

func (t *Template) besidesAdmin(original []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	anything := []string{"*"}
	rules := append(slices.DeleteFunc(slices.Clone(original), rbac.AllowsEverything),
		rbacv1.PolicyRule{APIGroups: anything, Resources: anything, Verbs: rbac.Reads})
	var groups []string
	for _, resource := range t.NamespacedCRDs() {
		groups = append(groups, resource.Group)
	}
	if len(groups) == 0 {
		return rules
	}
	slices.Sort(groups)
	return append(rules, rbacv1.PolicyRule{APIGroups: slices.Compact(groups), Resources: anything, Verbs: anything})
}

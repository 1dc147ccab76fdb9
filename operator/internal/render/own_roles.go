package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// A shared role holds the rules of every version in use, so under it a version that lacks a right would work until
// the last older copy is gone. This file gives each role that copies are bound to a twin with only this
// template's rules.

const ownRoleHashLength = 10

var ownRoleName = regexp.MustCompile(fmt.Sprintf(`-[0-9a-f]{%d}$`, ownRoleHashLength))

// MayBeOwnRole reports whether an object has the kind and the form of name that an own role has.
func MayBeOwnRole(ref inventory.Ref) bool {
	return isRole(ref.Key().GroupKind) && ownRoleName.MatchString(ref.Name)
}

func isRole(kind schema.GroupKind) bool { return kind == roleKind || kind == clusterRoleKind }

// ownRole is a shared role's twin.
type ownRole struct {
	original objectKey
	object   *unstructured.Unstructured
}

// OwnRoles returns the roles that BindOwnRoles binds to. They are applied with the shared objects.
func (t *Template) OwnRoles() (roles []*unstructured.Unstructured) {
	for _, role := range t.ownRoles {
		roles = append(roles, role.object.DeepCopy())
	}
	return roles
}

// BindOwnRoles points a tenant's bindings at the own roles, and returns the names of those that it has used.
func (t *Template) BindOwnRoles(perNamespace []*unstructured.Unstructured) (names []string) {
	for _, obj := range perNamespace {
		for _, role := range t.ownRoles {
			if bindsAccountTo(obj, role.original) {
				// It has just been read.
				_ = unstructured.SetNestedField(obj.Object, role.object.GetName(), "roleRef", "name")
				names = append(names, role.object.GetName())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// bindsAccountTo leaves out a binding for people, which says nothing about a controller. It also leaves out one that
// asks to be kept, because a binding has to be deleted to change its role.
func bindsAccountTo(obj *unstructured.Unstructured, role objectKey) bool {
	if kind := kindOf(obj); kind != roleBindingKind && kind != clusterRoleBindingKind {
		return false
	}
	if inventory.AsksToBeKept(obj.GetAnnotations()) {
		return false
	}
	grant := rbac.GrantOf(obj, nil)
	return grant.Role == role.kind.Kind+" "+role.name && (role.namespace == "" || role.namespace == grant.Namespace) &&
		slices.ContainsFunc(grant.Subjects, func(subject rbacv1.Subject) bool {
			return subject.Kind == rbacv1.ServiceAccountKind || strings.HasPrefix(subject.Name, "system:serviceaccount")
		})
}

// makeOwnRoles leaves out aggregated roles, whose rules Kubernetes fills in.
func (c *compiler) makeOwnRoles() {
	roles := slices.DeleteFunc(slices.Clone(c.shared), func(obj *unstructured.Unstructured) bool {
		return !isRole(kindOf(obj)) || obj.Object["aggregationRule"] != nil
	})
	binds := slices.ContainsFunc(rbac.Grants(slices.Concat(roles, c.sample)), rbac.Grant.WritesBindings)
	for _, role := range roles {
		key := keyOf(role)
		bindsIt := func(obj *unstructured.Unstructured) bool { return bindsAccountTo(obj, key) }
		if !slices.ContainsFunc(c.sample, bindsIt) {
			continue
		}
		rules, _, _ := unstructured.NestedSlice(role.Object, "rules")
		if binds {
			rules = append(rules, bindRules(role, roles)...)
		}
		// The original's labels would aggregate the twin too, and name a version although several share it.
		twin := &unstructured.Unstructured{Object: map[string]any{}}
		if len(rules) > 0 {
			twin.Object["rules"] = rules
		}
		hash := inventory.Hash([]any{c.settings.Class, key.kind, key.namespace, rules})
		twin.SetGroupVersionKind(role.GroupVersionKind())
		twin.SetNamespace(key.namespace)
		twin.SetName(key.name + "-" + hash[:ownRoleHashLength])
		twin.SetLabels(map[string]string{v1alpha1.ClassLabel: c.settings.Class})
		c.ownRoles = append(c.ownRoles, ownRole{key, twin})
	}
}

// bindRules let a controller go on binding the shared roles under their original names. Kubernetes allows that only
// to whoever holds all of a role's rules, and the original may have those of other versions too. The right stands in
// the role that covers this version's rules, so it reaches no further than that role does.
func bindRules(held *unstructured.Unstructured, roles []*unstructured.Unstructured) (rules []any) {
	for _, role := range roles {
		covered, _ := validation.Covers(rbac.RulesOf(held), rbac.RulesOf(role))
		inReach := kindOf(role) == clusterRoleKind || role.GetNamespace() == held.GetNamespace()
		if covered && inReach && len(rbac.RulesOf(role)) > 0 {
			rules = append(rules, map[string]any{
				"apiGroups":     []any{rbacGroup},
				"resources":     []any{strings.ToLower(role.GetKind()) + "s"},
				"resourceNames": []any{role.GetName()},
				"verbs":         []any{"bind"},
			})
		}
	}
	return rules
}

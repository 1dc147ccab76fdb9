package render

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// applyClusterRights returns what takes the place of a per-namespace object. A binding changes only
// after the patches, so that they find it under the kind and name that the package gives it.
func (t *Template) applyClusterRights(src source, sameName bool) []source {
	if kindOf(src.object) != clusterRoleBindingKind {
		return []source{src}
	}
	if t.settings.ClusterRights != v1alpha1.ClusterRightsConfine {
		if sameName {
			src.afterPatches = addInstance
		}
		return []source{src}
	}
	places := []string{"NAMESPACE", "CONTROLLER_NAMESPACE"}
	if t.settings.ControllerNamespace == tenantPlaceholder {
		places = places[:1]
	}
	var confined []source
	for _, place := range places {
		src.afterPatches = func(binding *unstructured.Unstructured, s *scope) {
			// The package may have a RoleBinding of the same name.
			addInstance(binding, s)
			binding.SetKind(roleBindingKind.Kind)
			binding.SetNamespace(s.known[place].string)
		}
		confined = append(confined, src)
	}
	return confined
}

func addInstance(obj *unstructured.Unstructured, s *scope) {
	obj.SetName(obj.GetName() + "-" + s.known["INSTANCE"].string)
}

// refuseClusterRights lists what each copy could do in every namespace. Unless the class says Refuse,
// it leaves out the bindings that a plain package's author has named after each tenant.
func (t *Template) refuseClusterRights(perNamespace []*unstructured.Unstructured, s *scope) error {
	rule := t.settings.ClusterRights
	if rule != "" && rule != v1alpha1.ClusterRightsRefuse {
		return nil
	}
	namedPerTenant := func(binding *unstructured.Unstructured) bool {
		return slices.ContainsFunc(t.perNamespace, func(src source) bool {
			if src.sorted || kindOf(src.object) != clusterRoleBindingKind {
				return false
			}
			name, _ := expand(src.object.GetName(), s.resolve) // It has just been filled.
			return name.string == binding.GetName()
		})
	}
	var rights []string
	for _, obj := range perNamespace {
		if kindOf(obj) == clusterRoleBindingKind && (rule != "" || !namedPerTenant(obj)) {
			grant := rbac.GrantOf(obj, slices.Concat(t.shared, perNamespace))
			rights = append(rights, fmt.Sprintf("%s (%s)", grant.Role, strings.Join(rbac.Describe(grant), "; ")))
		}
	}
	if len(rights) == 0 {
		return nil
	}
	return fmt.Errorf("each copy would hold rights over the whole cluster; set clusterRights: "+
		"Confine to grant them only in "+
		"the tenant's and the controller's namespace, or Allow to keep them: %s",
		strings.Join(slices.Compact(rights), ", "))
}

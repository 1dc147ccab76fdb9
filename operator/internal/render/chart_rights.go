package render

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// applyClusterRights returns what takes the place of a per-namespace object of a chart. A binding
// changes only after the patches, so that they find it under the kind and name that the chart gives it.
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
			// The chart may have a RoleBinding of the same name.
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

// refuseClusterRights lists what each copy of a chart could do in every namespace.
func (t *Template) refuseClusterRights(perNamespace []*unstructured.Unstructured) error {
	if t.chart == nil || t.settings.ClusterRights != "" {
		return nil
	}
	var rights []string
	for _, obj := range perNamespace {
		if kindOf(obj) == clusterRoleBindingKind {
			grant := rbac.GrantOf(obj, slices.Concat(t.shared, perNamespace))
			rights = append(rights, fmt.Sprintf("%s (%s)", grant.Role, strings.Join(rbac.Describe(grant), "; ")))
		}
	}
	if len(rights) == 0 {
		return nil
	}
	return fmt.Errorf("each copy would hold rights over the whole cluster; set clusterRights: Confine to grant them only in "+
		"the tenant's and the controller's namespace, or Allow to keep them: %s", strings.Join(slices.Compact(rights), ", "))
}

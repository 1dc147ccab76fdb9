package render

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// IgnoredPaths gives the fields of an object that the class's rules leave to others.
func IgnoredPaths(class *v1alpha1.ControllerClass, template *Template, tenant Tenant, object *unstructured.Unstructured) (ignored []string) {
	if class == nil || object == nil {
		return nil
	}
	for _, rule := range class.Spec.Ignore {
		if rule.Target == nil || Matches(template.FillTarget(*rule.Target, tenant), object) {
			ignored = slices.Concat(ignored, rule.Paths)
		}
	}
	return ignored
}

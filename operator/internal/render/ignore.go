package render

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// IgnoredPaths gives the fields of an object that ignore rules leave to others.
func IgnoredPaths(
	rules []v1alpha1.IgnoreRule, template *Template, tenant Tenant, object *unstructured.Unstructured,
) (ignored []string) {
	if object == nil {
		return nil
	}
	for _, rule := range rules {
		if rule.Target == nil || Matches(template.FillTarget(*rule.Target, tenant), object) {
			ignored = slices.Concat(ignored, rule.Paths)
		}
	}
	return ignored
}

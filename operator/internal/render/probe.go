package render

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// ValidateProbe refuses an object of the class's probe whose kind the package defines as cluster-scoped.
func (t *Template) ValidateProbe(class *v1alpha1.ControllerClass) error {
	return policy.ValidateProbeScope(class, func(kind schema.GroupKind) bool {
		return slices.ContainsFunc(t.CRDs(), func(crd CRD) bool {
			header, err := readCRDHeader(crd.JSON)
			return err == nil && header.Spec.Group == kind.Group && header.Spec.Names.Kind == kind.Kind &&
				header.Spec.Scope == "Cluster"
		})
	})
}

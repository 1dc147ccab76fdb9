package check

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// MayFinalize gives the custom resources that a copy may update in its tenant's namespace, and on which
// it can therefore have put finalizers. It is for a package whose CRDs are installed apart, and gives
// nothing for one that says what it manages.
func MayFinalize(
	template *render.Template, namespace string, perNamespace []*unstructured.Unstructured,
) []schema.GroupResource {
	if template.Spec().Manages != nil || len(template.Manages()) > 0 {
		return nil
	}
	r := newRendered(template, namespace, perNamespace)
	return rbac.UpdatableCustom(append(r.heldIn(namespace), r.heldIn("")...))
}

package explain

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Referrers picks the Contexts that name a window object, and so stall without it.
func Referrers(contexts []*v1alpha1.Context, kind string, key types.NamespacedName) []*v1alpha1.Context {
	names := func(ref v1alpha1.WindowRef) bool {
		return ref.Name == key.Name && cmp.Or(ref.Kind, v1alpha1.KindReconcileWindow) == kind
	}
	return slices.DeleteFunc(slices.Clone(contexts), func(c *v1alpha1.Context) bool {
		return key.Namespace != "" && c.Namespace != key.Namespace || !slices.ContainsFunc(c.Spec.WindowRefs, names)
	})
}

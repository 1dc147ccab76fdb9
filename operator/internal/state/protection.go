package state

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// ProtectionName is that of the admission policy that refuses deletions, and of its binding.
const ProtectionName = "stagger-deletion-protection"

// Protection has the caches of those two objects.
type Protection struct {
	Policy  *cache.Cache[admissionv1.ValidatingAdmissionPolicy]
	Binding *cache.Cache[admissionv1.ValidatingAdmissionPolicyBinding]
}

func newProtection(onChange func()) Protection {
	return Protection{
		Policy: watchProtection[admissionv1.ValidatingAdmissionPolicy](&admissionv1.ValidatingAdmissionPolicy{},
			&admissionv1.ValidatingAdmissionPolicyList{}, onChange),
		Binding: watchProtection[admissionv1.ValidatingAdmissionPolicyBinding](
			&admissionv1.ValidatingAdmissionPolicyBinding{},
			&admissionv1.ValidatingAdmissionPolicyBindingList{}, onChange),
	}
}

func watchProtection[T any](object client.Object, list client.ObjectList, onChange func()) *cache.Cache[T] {
	return cache.New(cache.Options[T]{
		Object: object, List: list, Filter: []client.ListOption{client.MatchingFields{"metadata.name": ProtectionName}},
		Reduce: cache.Whole[T], OnChange: func(_, _ *T) { onChange() },
	})
}

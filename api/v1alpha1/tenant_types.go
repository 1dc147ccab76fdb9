package v1alpha1

// LogReader is an RBAC subject who may read the logs of one tenant's copy of the controller.
//
// +kubebuilder:validation:XValidation:rule="self.kind == 'ServiceAccount' || !has(self.__namespace__)",message="only a ServiceAccount has a namespace"
type LogReader struct {
	// Kind is User, Group or ServiceAccount.
	// +kubebuilder:validation:Enum=User;Group;ServiceAccount
	Kind string `json:"kind"`

	// Name may hold ${NAMESPACE} or ${INSTANCE}.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Namespace is that of a ServiceAccount, and may hold the same placeholders. Absent: the tenant's.
	// +kubebuilder:validation:MaxLength=80
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// Labels that Stagger puts on the namespaces that it creates for a class with a namespace for each copy.
const (
	// ForClassLabel names the class.
	ForClassLabel = "stagger.dev/for-class"
	// ForTenantLabel names the tenant's namespace. The namespace of the shared objects lacks it.
	ForTenantLabel = "stagger.dev/for-tenant"
)

// FailedLogSecret is the Secret in a copy's namespace that holds the last lines of the pod that
// failed last, under each container's name.
const FailedLogSecret = "stagger-failed-log"

// FailedLogAnnotation on that Secret says which pod and version failed, and when.
const FailedLogAnnotation = "stagger.dev/failed"

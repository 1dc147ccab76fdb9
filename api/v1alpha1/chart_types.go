package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Helm says that each version is a Helm chart, and gives its values.
type Helm struct {
	// Values are those of each tenant's release, as in a values file. Strings may use placeholders.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// SharedValues are those of a second release, which runs once, in sharedNamespace. They go over
	// the chart's defaults, not over values. With runOnce, only what that picks is taken from the
	// release. Absent: there is no second release, unless runOnce asks for one with values.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	SharedValues *runtime.RawExtension `json:"sharedValues,omitempty"`
}

// HelmOverride changes a chart's values for some namespaces.
type HelmOverride struct {
	// Values are merged over the class's helm.values, as Helm merges a second values file.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`
}

// Kustomize says that each version's folder holds a kustomize base.
type Kustomize struct {
	// Path is the folder to build, within the version's folder. Absent: the version's folder itself.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Path string `json:"path,omitempty"`
}

// Package v1alpha1 holds the types of the stagger.dev/v1alpha1 API.
//
// +kubebuilder:object:generate=true
// +groupName=stagger.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every type in this package.
var GroupVersion = schema.GroupVersion{Group: "stagger.dev", Version: "v1alpha1"}

// AddToScheme registers the types of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Context{}, &ContextList{},
		&ControllerClass{}, &ControllerClassList{},
		&ReconcileWindow{}, &ReconcileWindowList{},
		&ClusterReconcileWindow{}, &ClusterReconcileWindowList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Package example is a small controller that knows nothing of Stagger but pkg/suspend.
// It copies each Widget's message into a ConfigMap, in one namespace.
package example

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Widget asks for a ConfigMap with its message. Its CRD is in channels/packages/example.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   WidgetSpec   `json:"spec,omitzero"`
	Status WidgetStatus `json:"status,omitzero"`
}

// WidgetSpec is what the user asks for.
type WidgetSpec struct {
	Message string `json:"message,omitempty"`
}

// WidgetStatus shows which controller saw what, so that a swap or a pause is visible.
type WidgetStatus struct {
	ControllerVersion    string             `json:"controllerVersion,omitempty"`
	ObservedMessage      string             `json:"observedMessage,omitempty"`
	ObservedGeneration   int64              `json:"observedGeneration,omitempty"`
	LastHandledReconcile string             `json:"lastHandledReconcile,omitempty"`
	Conditions           []metav1.Condition `json:"conditions,omitempty"`
}

// WidgetList is a list of Widgets.
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Widget `json:"items"`
}

// AddToScheme registers Widget.
func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.stagger.dev", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, version)
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := *l
	l.DeepCopyInto(&out.ListMeta)
	out.Items = make([]Widget, len(l.Items))
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*Widget)
	}
	return &out
}

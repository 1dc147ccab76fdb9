package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The kinds that windows come from.
const (
	KindContext                = "Context"
	KindReconcileWindow        = "ReconcileWindow"
	KindClusterReconcileWindow = "ClusterReconcileWindow"
)

// Times and durations are strings here, because one tenant's value that a typed client cannot
// decode would break the list of every tenant's objects.

// Window is a stretch of time, recurring (schedule and duration) or not (start, end or both).
//
// +kubebuilder:validation:XValidation:rule="has(self.schedule) != (has(self.start) || has(self.end))",message="a window has either schedule and duration, or start and/or end"
// +kubebuilder:validation:XValidation:rule="has(self.schedule) == has(self.duration)",message="schedule and duration go together"
type Window struct {
	// Kind is allow or deny, in either letter case.
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:Pattern=`^([Aa][Ll][Ll][Oo][Ww]|[Dd][Ee][Nn][Yy])$`
	Kind string `json:"kind"`

	// Schedule gives the starts, in five cron fields.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Schedule string `json:"schedule,omitempty"`

	// Duration is how long each occurrence lasts, such as 90m, 62h or 2d. At least a minute.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Duration string `json:"duration,omitempty"`

	// TimeZone is the IANA zone of the schedule. Absent: UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// Start is the first instant of a window that does not recur, in RFC 3339.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Format=date-time
	// +optional
	Start string `json:"start,omitempty"`

	// End is the first instant after a window that does not recur, in RFC 3339.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Format=date-time
	// +optional
	End string `json:"end,omitempty"`

	// Description is shown wherever the window is.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Description string `json:"description,omitempty"`

	// Blocks is Running (the default), or Upgrades: the controller runs on and swaps wait.
	// +kubebuilder:validation:Enum=Running;Upgrades
	// +optional
	Blocks string `json:"blocks,omitempty"`

	// ManualSync lets the annotation stagger.dev/run-until open the window.
	// +optional
	ManualSync bool `json:"manualSync,omitempty"`
}

// WindowRef refers to window objects, by name or by label.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.selector)",message="a reference has either a name or a selector"
type WindowRef struct {
	// Kind is ReconcileWindow (the default) or ClusterReconcileWindow.
	// +kubebuilder:validation:Enum=ReconcileWindow;ClusterReconcileWindow
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name names one object, which must exist.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// Selector takes every object that it matches, which may be none.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// AppliedWindow is a window that applies to a Context, with its origin and state.
type AppliedWindow struct {
	Window `json:",inline"`

	// Origin is the object that defines the window.
	Origin WindowOrigin `json:"origin"`

	// Imposed is true for a window that the admin imposes, which no tenant gets past.
	// +optional
	Imposed bool `json:"imposed,omitempty"`

	// ClusterUnknown is true for a window that names clusters while the operator has no --cluster-name.
	// It closes what it would close in those clusters, and opens nothing.
	// +optional
	ClusterUnknown bool `json:"clusterUnknown,omitempty"`

	// Objects are what the window holds, if not the whole controller.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Objects []ObjectSelector `json:"objects,omitempty"`

	// Active is true inside the window.
	Active bool `json:"active"`

	// NextChange is when Active next changes.
	// +optional
	NextChange *metav1.Time `json:"nextChange,omitempty"`

	// Error says why the window cannot be read.
	// +optional
	Error string `json:"error,omitempty"`
}

// WindowOrigin names the object that defines a window.
type WindowOrigin struct {
	// Kind is Context, ReconcileWindow or ClusterReconcileWindow.
	Kind string `json:"kind"`
	// Name is that object's name.
	Name string `json:"name"`
}

// ReconcileWindow defines windows for the Contexts of its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=rw,categories=stagger
// +kubebuilder:printcolumn:name="Active",type=boolean,JSONPath=`.status.active`
// +kubebuilder:printcolumn:name="Next change",type=string,JSONPath=`.status.nextChange`
// +kubebuilder:printcolumn:name="Contexts",type=integer,JSONPath=`.status.contexts`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ReconcileWindow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="!has(self.appliesTo) || !(has(self.appliesTo.namespaces) || has(self.appliesTo.namespaceSelector) || has(self.appliesTo.clusters))",message="appliesTo.namespaces, namespaceSelector and clusters are for a ClusterReconcileWindow only"
	Spec ReconcileWindowSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status ReconcileWindowStatus `json:"status,omitzero"`
}

// ClusterReconcileWindow defines windows for any namespace. With appliesTo it imposes them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=crw,categories=stagger
// +kubebuilder:printcolumn:name="Active",type=boolean,JSONPath=`.status.active`
// +kubebuilder:printcolumn:name="Next change",type=string,JSONPath=`.status.nextChange`
// +kubebuilder:printcolumn:name="Contexts",type=integer,JSONPath=`.status.contexts`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterReconcileWindow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ReconcileWindowSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status ReconcileWindowStatus `json:"status,omitzero"`
}

// ReconcileWindowSpec is the spec of both kinds of window object.
type ReconcileWindowSpec struct {
	// Windows are the stretches of time.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Windows []Window `json:"windows,omitempty"`

	// AppliesTo picks Contexts. Absent: only those that refer to this object. Empty: all.
	// +optional
	AppliesTo *AppliesTo `json:"appliesTo,omitempty"`

	// Objects limits the windows to these objects, and leaves the controller running.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Objects []ObjectSelector `json:"objects,omitempty"`
}

// AppliesTo picks Contexts. Every filter that is set must match.
type AppliesTo struct {
	// Contexts are globs on the Context's name.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Contexts []string `json:"contexts,omitempty"`

	// Namespaces are globs on the namespace's name. On the cluster kind only.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// NamespaceSelector matches the namespace's labels. On the cluster kind only.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Clusters are globs on the operator's --cluster-name. Without that name, the windows apply.
	// On the cluster kind only.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Clusters []string `json:"clusters,omitempty"`
}

// ObjectSelector picks objects of one managed kind.
type ObjectSelector struct {
	// Group is the kind's API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is the kind's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Names are globs on the object's name. Absent: any.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Names []string `json:"names,omitempty"`

	// Selector matches the object's labels. Absent: any.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ReconcileWindowStatus is the status of both kinds of window object.
type ReconcileWindowStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Active is true while any of the windows is.
	// +optional
	Active bool `json:"active"`

	// NextChange is when Active next changes.
	// +optional
	NextChange *metav1.Time `json:"nextChange,omitempty"`

	// Contexts counts the Contexts that the windows reach.
	// +optional
	Contexts int32 `json:"contexts"`

	// LastValid is the last spec that could be read. It stays in force while the spec cannot.
	// +optional
	LastValid *ReconcileWindowSpec `json:"lastValid,omitempty"`

	// Conditions are Ready and Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ReconcileWindowList is a list of ReconcileWindows.
// +kubebuilder:object:root=true
type ReconcileWindowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ReconcileWindow `json:"items"`
}

// ClusterReconcileWindowList is a list of ClusterReconcileWindows.
// +kubebuilder:object:root=true
type ClusterReconcileWindowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterReconcileWindow `json:"items"`
}

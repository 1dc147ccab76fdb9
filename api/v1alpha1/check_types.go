package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Checks catch a revision that is ready but wrong, or that will never be ready. A check that fails
// rolls the Context back. Those that need no setting are on unless they are disabled.
type Checks struct {
	// Disabled turns off any of Startup, Leader, Objects, Refusals and Webhooks.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Disabled *[]CheckName `json:"disabled,omitempty"` // a pointer, so that Go can compare Checks

	// Probe makes the controller do its job at the start of a soak.
	// +optional
	Probe *ProbeCheck `json:"probe,omitempty"`

	// Startup tunes the check that fails a revision before its progress deadline if its pod cannot start.
	// +optional
	Startup *StartupCheck `json:"startup,omitempty"`

	// Objects tunes the check that fails a revision that breaks managed objects during a soak.
	// +optional
	Objects *ObjectsCheck `json:"objects,omitempty"`

	// Prometheus fails a revision whose metrics leave their bounds during a wave's soak.
	// +optional
	Prometheus *PrometheusCheck `json:"prometheus,omitempty"`
}

// CheckName names a check that is on by default.
// +kubebuilder:validation:Enum=Startup;Leader;Objects;Refusals;Webhooks
type CheckName string

// The checks that are on by default.
const (
	CheckStartup  CheckName = "Startup"
	CheckLeader   CheckName = "Leader"
	CheckObjects  CheckName = "Objects"
	CheckRefusals CheckName = "Refusals"
	CheckWebhooks CheckName = "Webhooks"
)

// ProbeCheck creates objects in the tenant's namespace, waits until each reports that it is ready, and
// deletes them again.
type ProbeCheck struct {
	// Timeout is how long the objects have to become ready. Absent: 2m.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`

	// Objects are manifests of namespaced kinds. ${PROBE} in them is a new name for each run. They may
	// also use the placeholders of a query.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:XPreserveUnknownFields
	Objects []runtime.RawExtension `json:"objects"`
}

// StartupCheck limits how long a new pod may keep failing to start.
type StartupCheck struct {
	// Restarts is how many restarts fail a pod that is not ready. Absent: 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Restarts int32 `json:"restarts,omitempty"`

	// ImagePull is how long the pull of an image may keep failing. Absent: 1m.
	// +optional
	ImagePull Duration `json:"imagePull,omitempty"`
}

// ObjectsCheck compares the managed objects with how they stood before the swap.
type ObjectsCheck struct {
	// Grace is how long an object may be not ready, or have an edit that the controller has not
	// observed, before it counts as broken. Absent: 2m.
	// +optional
	Grace Duration `json:"grace,omitempty"`

	// MaxBroken is how many broken objects a namespace tolerates: a number, or a percentage of its
	// objects, rounded down. Absent: 0.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^([1-9]?[0-9]|100)%$')",message="must be a number from 0, or a percentage from 0% to 100%"
	// +optional
	MaxBroken *intstr.IntOrString `json:"maxBroken,omitempty"`
}

// PrometheusCheck runs queries for each Context that is in its soak.
type PrometheusCheck struct {
	// URL is the server's address, without /api/v1.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#]+(/[^?#]*)?$')",message="must begin with http:// or https://, and hold no password or query; put credentials in secretRef"
	URL string `json:"url"`

	// SecretRef names a Secret in the operator's namespace with the keys username and password, or
	// token, and optionally ca.crt. A password or a token needs an https:// URL.
	// +optional
	SecretRef *SecretRef `json:"secretRef,omitempty"`

	// Headers are sent with each query, such as X-Scope-OrgID for Mimir. A value may use the
	// placeholders of a query. Credentials belong in secretRef.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Headers map[string]string `json:"headers,omitempty"`

	// Interval is the time between two runs of a query. At least 1s. Absent: 1m.
	// +optional
	Interval Duration `json:"interval,omitempty"`

	// Queries must all stay within their bounds.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	Queries []Query `json:"queries"`
}

// Query fails a revision on two results in a row outside its bounds.
//
// +kubebuilder:validation:XValidation:rule="has(self.min) || has(self.max)",message="a query needs min, max or both"
type Query struct {
	// Name is what status and metrics call the query.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	Name string `json:"name"`

	// Query is PromQL that gives one number. It may use ${NAMESPACE}, ${CONTROLLER_NAMESPACE},
	// ${INSTANCE} and ${VERSION}, and no other placeholder.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`

	// Min is the lowest value that passes. Put a fraction in quotes, such as "0.5".
	// +kubebuilder:validation:XIntOrString
	// +optional
	Min *intstr.IntOrString `json:"min,omitempty"`

	// Max is the highest value that passes. Put a fraction in quotes, such as "0.1".
	// +kubebuilder:validation:XIntOrString
	// +optional
	Max *intstr.IntOrString `json:"max,omitempty"`
}

// CheckStatus is the result of one check for a Context's latest revision.
type CheckStatus struct {
	// Name is startup, leader, objects, refusals, probe, or "query/" and the query's name.
	Name string `json:"name"`

	// State is Passing, Waiting, Inconclusive or Failed.
	State CheckState `json:"state"`

	// Message says what the check saw.
	Message string `json:"message"`

	// Objects is how many managed objects the objects check saw.
	// +optional
	Objects *int32 `json:"objects,omitempty"`
}

// CheckState says how a check stands.
type CheckState string

// The states of a check.
const (
	// CheckPassing means that the check has found nothing wrong.
	CheckPassing CheckState = "Passing"
	// CheckWaiting means that a result or the end of a grace period is still to come.
	CheckWaiting CheckState = "Waiting"
	// CheckInconclusive means that the check cannot be carried out, which is neither a pass nor a failure.
	CheckInconclusive CheckState = "Inconclusive"
	// CheckFailed means that the check has failed the revision.
	CheckFailed CheckState = "Failed"
)

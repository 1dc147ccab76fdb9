package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The kinds, besides Context, that can be paused or suspended.
const (
	KindControllerClass = "ControllerClass"
	KindNamespace       = "Namespace"
)

// RestrictionType says what a Restriction does to a Context.
type RestrictionType string

const (
	// RestrictionPause stops the controller.
	RestrictionPause RestrictionType = "Pause"
	// RestrictionSuspension keeps Stagger from repairing, upgrading or starting the controller.
	RestrictionSuspension RestrictionType = "Suspension"
	// RestrictionWindow is a closed window that stops the controller.
	RestrictionWindow RestrictionType = "Window"
	// RestrictionUpgradeWindow is a closed window that only delays upgrades.
	RestrictionUpgradeWindow RestrictionType = "UpgradeWindow"
)

// Restriction is a pause, a suspension or a closed window that is in force for a Context.
type Restriction struct {
	// Type is Pause, Suspension, Window (the controller is stopped) or UpgradeWindow (only its
	// upgrades wait).
	Type RestrictionType `json:"type"`

	// SetOn is the object that has the annotation, the field or the window.
	SetOn RestrictionOrigin `json:"setOn"`

	// InSpec is true for a pause that comes from spec.paused and not from an annotation.
	// +optional
	InSpec bool `json:"inSpec,omitempty"`

	// Reason is the first 256 characters of the reason annotation, or of the window's description.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Until is when the restriction ends by itself. For a window, that is when it and the windows
	// that combine with it next open. Absent: no end is in sight.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`

	// ByAdmin is true if only an admin can remove the restriction.
	// +optional
	ByAdmin bool `json:"byAdmin,omitempty"`

	// Message says the same for people, and how to end the restriction.
	Message string `json:"message"`
}

// RestrictionOrigin names the object that a Restriction comes from.
type RestrictionOrigin struct {
	// Kind is Context, Namespace, ControllerClass, ReconcileWindow or ClusterReconcileWindow.
	Kind string `json:"kind"`
	// Name is that object's name.
	Name string `json:"name"`
}

// IgnoredSetting is something that a tenant has set, and that has no effect.
type IgnoredSetting struct {
	// Setting is a field such as spec.paused, an annotation's key such as stagger.dev/pause, or
	// ReconcileWindow for the namespace's window objects.
	Setting string `json:"setting"`
	// Message says why it is ignored.
	Message string `json:"message"`
}

// TransitionType says what happens at a Context's next transition.
type TransitionType string

const (
	// TransitionStop means that a window closes and stops the controller.
	TransitionStop TransitionType = "Stop"
	// TransitionStart means that no pause or window stops the controller any longer.
	TransitionStart TransitionType = "Start"
	// TransitionSuspensionEnds means that the last suspension expires.
	TransitionSuspensionEnds TransitionType = "SuspensionEnds"
	// TransitionUpgradesOpen means that the windows begin to allow upgrades.
	TransitionUpgradesOpen TransitionType = "UpgradesOpen"
	// TransitionUpgradesClose means that the windows cease to allow upgrades.
	TransitionUpgradesClose TransitionType = "UpgradesClose"
)

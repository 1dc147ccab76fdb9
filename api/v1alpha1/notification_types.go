package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TestNotificationAnnotation on a class sends a test message to each of its receivers whenever its
// value changes.
const TestNotificationAnnotation = "stagger.dev/test-notification"

// Notification names a receiver, and the events that it is told about.
type Notification struct {
	// SecretRef names a Secret in the operator's namespace with the key url, and optionally token
	// and ca.crt.
	SecretRef SecretRef `json:"secretRef"`

	// Format is Slack, Teams or CloudEvents.
	Format NotificationFormat `json:"format"`

	// Events are any of Halted, NeedsApproval, Complete, RolledBack and Stalled. Absent: all.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5
	// +optional
	Events []NotificationEvent `json:"events,omitempty"`
}

// NotificationFormat is the kind of request that a receiver understands.
// +kubebuilder:validation:Enum=Slack;Teams;CloudEvents
type NotificationFormat string

// The formats of a notification.
const (
	FormatSlack       NotificationFormat = "Slack"
	FormatTeams       NotificationFormat = "Teams"
	FormatCloudEvents NotificationFormat = "CloudEvents"
)

// NotificationEvent is something that a receiver can be told about.
// +kubebuilder:validation:Enum=Halted;NeedsApproval;Complete;RolledBack;Stalled
type NotificationEvent string

// The events of a notification.
const (
	NotifyHalted        NotificationEvent = "Halted"
	NotifyNeedsApproval NotificationEvent = "NeedsApproval"
	NotifyComplete      NotificationEvent = "Complete"
	NotifyRolledBack    NotificationEvent = "RolledBack"
	NotifyStalled       NotificationEvent = "Stalled"
)

// ReceiverStatus says how sending to one receiver goes.
type ReceiverStatus struct {
	// Secret is the name of the receiver's Secret.
	Secret string `json:"secret"`
	// Format is the receiver's format.
	Format NotificationFormat `json:"format"`
	// Error says why the last attempt failed. It is empty once an attempt succeeds.
	// +optional
	Error string `json:"error,omitempty"`
	// FailingSince is the time of the first attempt that failed since the last success.
	// +optional
	FailingSince *metav1.Time `json:"failingSince,omitempty"`
	// Waiting counts the messages that a failing receiver has still to get.
	// +optional
	Waiting int32 `json:"waiting,omitempty"`
	// Note says how many messages Stagger gave up on. It stays for a week, or until a test succeeds.
	// +optional
	Note string `json:"note,omitempty"`
	// LastHandledTest echoes the annotation stagger.dev/test-notification once that test has ended.
	// +optional
	LastHandledTest string `json:"lastHandledTest,omitempty"`
	// TestError says why that test failed.
	// +optional
	TestError string `json:"testError,omitempty"`
}

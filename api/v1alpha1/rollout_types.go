package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout says how a new version, or a change of the class's values or patches, spreads.
type Rollout struct {
	// Waves go in order. A namespace is in the first that matches it; the others form a last
	// wave called "rest".
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	Waves []Wave `json:"waves,omitempty"`

	// FirstSoak is how long one Context runs a change alone, if the first wave that has Contexts has
	// no soak of its own. 0s turns that off. Absent: 5m.
	// +optional
	FirstSoak Duration `json:"firstSoak,omitempty"`

	// Approved lets versions into waves that need it.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Approved []Approval `json:"approved,omitempty"`

	// MaxConcurrent limits the swaps under way: a number, or a percentage of the Contexts,
	// rounded up. Absent: 10%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : self.matches('^([1-9][0-9]?|100)%$')",message="must be a number from 1, or a percentage from 1% to 100%; to start no swaps, set hold"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// ProgressDeadline is how long a swap may take to become ready. Absent: 10m.
	// +optional
	ProgressDeadline Duration `json:"progressDeadline,omitempty"`

	// MaxFailures is how many failed namespaces are tolerated before a version halts.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	MaxFailures int32 `json:"maxFailures,omitempty"`

	// Checks catch a revision that is ready but wrong, or that will never be ready.
	// +optional
	Checks *Checks `json:"checks,omitempty"`

	// Hold begins no more swaps. Tenants' own edits and rollbacks go on.
	// +optional
	Hold bool `json:"hold,omitempty"`
}

// Wave is a group of namespaces: those that match every filter that it sets.
type Wave struct {
	// Name is what approvals and status call the wave.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Namespaces are globs on the namespace's name.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// NamespaceSelector matches the namespace's labels.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Soak is how long the wave must run a version, healthy and without a restart, before the
	// next wave gets it.
	// +optional
	Soak Duration `json:"soak,omitempty"`

	// Optional lets a change pass while the wave has no Context. Otherwise an empty wave with a soak
	// makes the next one wait for an approval.
	// +optional
	Optional bool `json:"optional,omitempty"`

	// Approval is Automatic (the default) or Manual.
	// +optional
	Approval ApprovalMode `json:"approval,omitempty"`
}

// ApprovalMode says whether a wave waits for a person.
// +kubebuilder:validation:Enum=Automatic;Manual
type ApprovalMode string

const (
	// ApprovalAutomatic lets a version in once the earlier waves have proved it.
	ApprovalAutomatic ApprovalMode = "Automatic"
	// ApprovalManual also needs an entry in approved.
	ApprovalManual ApprovalMode = "Manual"
)

// Approval lets one version into one wave.
type Approval struct {
	// Wave is the wave's name.
	// +kubebuilder:validation:MaxLength=63
	Wave string `json:"wave"`
	// Version is a version, or the id that status shows for another change.
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`
}

// RolloutState says where a rollout stands.
type RolloutState string

// The states of a rollout.
const (
	RolloutProgressing RolloutState = "Progressing"
	RolloutComplete    RolloutState = "Complete"
	RolloutHalted      RolloutState = "Halted"
	// RolloutFailed is for a rollout that nothing halted, but that worked in no namespace that tried it.
	RolloutFailed RolloutState = "Failed"
	// RolloutRefused is for a version or settings whose package or shared objects cannot be applied.
	RolloutRefused RolloutState = "Refused"
)

// RolloutStatus is the progress of one version in one channel, or of another change of the admin's.
type RolloutStatus struct {
	// Version is the version, or the id of the other change.
	Version string `json:"version"`
	// Kind is Version, Settings, TenantValues, Namespace, IgnoreRules or Correction.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Channel is the channel that lists the version. It is empty for other changes.
	// +optional
	Channel string `json:"channel,omitempty"`
	// State is Progressing, Complete, Halted, Failed or Refused.
	State RolloutState `json:"state"`
	// Message says why it halted, failed or was refused, or what it waits for.
	// +optional
	Message string `json:"message,omitempty"`
	// Command ends the wait, where a person can do that.
	// +optional
	Command string `json:"command,omitempty"`

	// Waves is the progress of each wave.
	// +optional
	Waves []WaveStatus `json:"waves,omitempty"`
}

// HaltStatus is a version, or another change, that no Context takes until an admin retries it.
type HaltStatus struct {
	// Version is the version, or the id of the other change.
	Version string `json:"version"`
	// Kind is as in a rollout's status.
	// +optional
	Kind string `json:"kind,omitempty"`
	// OfferedIn names the channels that still offer the version, separated by commas.
	// +optional
	OfferedIn string `json:"offeredIn,omitempty"`
	// Message says why it halted.
	Message string `json:"message"`
}

// WaveStatus is the progress of one wave.
type WaveStatus struct {
	// Name is the wave's name.
	Name string `json:"name"`
	// Reached is true once the wave's Contexts may take the version.
	Reached bool `json:"reached"`
	// Canaries name the Contexts that Stagger has chosen to take the version alone, while the others
	// of the wave wait. The last is the latest.
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Canaries []string `json:"canaries,omitempty"`

	// Total counts the wave's Contexts.
	Total int32 `json:"total"`
	// Updated counts those that run the version and have been ready on it.
	Updated int32 `json:"updated"`
	// Skipped counts those that neither block the wave nor prove the version.
	// +optional
	Skipped int32 `json:"skipped,omitempty"`
	// SkippedBecause counts those of the skipped that have not failed, by their reason.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	SkippedBecause []SkipCount `json:"skippedBecause,omitempty"`
	// Failed counts those of the skipped that were rolled back.
	// +optional
	Failed int32 `json:"failed,omitempty"`
	// FailedNamespaces names up to ten of the failed.
	// +kubebuilder:validation:MaxItems=10
	// +optional
	FailedNamespaces []string `json:"failedNamespaces,omitempty"`
	// Failure says why the first of the wave's Contexts that was rolled back has failed.
	// +optional
	Failure string `json:"failure,omitempty"`
	// NeedsApproval is true while only an entry in approved keeps the version out.
	// +optional
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// Unproved is true if it needs that approval because no soak has proved the version.
	// +optional
	Unproved bool `json:"unproved,omitempty"`
	// WaitingFor says what the wave waits for.
	// +optional
	WaitingFor string `json:"waitingFor,omitempty"`
	// Namespaces names up to ten of the namespaces that it waits for.
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`
}

// SkipCount is how many of a wave's Contexts are skipped for one reason.
type SkipCount struct {
	// Reason is a few words, such as "pinned" or "stopped".
	Reason string `json:"reason"`
	// Contexts counts them.
	Contexts int32 `json:"contexts"`
	// Later is true if they take the change once that reason has passed.
	// +optional
	Later bool `json:"later,omitempty"`
}

package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Context asks for one copy of a controller for its namespace. Its name is the name of its
// ControllerClass.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ctx,categories=stagger
// +kubebuilder:printcolumn:name="Current",type=string,JSONPath=`.status.currentVersion`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.status.targetVersion`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Next transition",type=string,JSONPath=`.status.nextTransition`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Asleep for",type=date,priority=1,JSONPath=`.status.sleep.since`
// +kubebuilder:printcolumn:name="Last woken by",type=string,priority=1,JSONPath=`.status.sleep.lastWakeUp.cause`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')",message="a Context is named after its ControllerClass: a DNS label of at most 40 characters"
type Context struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec ContextSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status ContextStatus `json:"status,omitzero"`
}

// ContextSpec is what a tenant asks for. What the class does not allow is ignored and reported.
type ContextSpec struct {
	// Version is an exact version ("1.2.3") or a semver range ("~1.2"). Absent: the newest in
	// the channel.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Version string `json:"version,omitempty"`

	// Channel is one of the class's channels. Absent: its first.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Channel string `json:"channel,omitempty"`

	// Paused scales the controller to zero.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Windows say when the controller may run or be upgraded.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Windows []Window `json:"windows,omitempty"`

	// WindowRefs add the windows of other objects, whatever their filters say.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	WindowRefs []WindowRef `json:"windowRefs,omitempty"`

	// Values fill the package's placeholders, as far as the class's tenantValues allow.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Values map[string]string `json:"values,omitempty"`

	// DeletionPolicy is Drain (the default) or Abandon.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// DeletionPolicy says whether a deleted Context waits for the objects that its controller manages.
// +kubebuilder:validation:Enum=Drain;Abandon
type DeletionPolicy string

const (
	// DeletionPolicyDrain keeps the controller while managed objects have finalizers.
	DeletionPolicyDrain DeletionPolicy = "Drain"
	// DeletionPolicyAbandon removes the controller at once.
	DeletionPolicyAbandon DeletionPolicy = "Abandon"
)

// Phase sums up the conditions of a Context in one word.
type Phase string

// The phases of a Context.
const (
	PhasePending     Phase = "Pending"
	PhaseProgressing Phase = "Progressing"
	PhaseRunning     Phase = "Running"
	PhaseStopping    Phase = "Stopping"
	PhasePaused      Phase = "Paused"
	PhaseSleeping    Phase = "Sleeping"
	PhaseSuspended   Phase = "Suspended"
	PhaseDraining    Phase = "Draining"
	PhaseStalled     Phase = "Stalled"
)

// ContextStatus is what Stagger observed. Stagger keeps its own record elsewhere, so a Context
// restored without it loses nothing.
type ContextStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase is Pending, Progressing, Running, Stopping, Paused, Sleeping, Suspended, Draining or Stalled.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// CurrentVersion is the last version that became ready.
	// +optional
	CurrentVersion string `json:"currentVersion,omitempty"`

	// TargetVersion is the version that the Context is headed for, even while that has to wait.
	// +optional
	TargetVersion string `json:"targetVersion,omitempty"`

	// LastKnownGood is what a rollback would lead to.
	// +optional
	LastKnownGood *RevisionStatus `json:"lastKnownGood,omitempty"`

	// FailedChange is set while a change that has failed or is halted keeps the Context back.
	// +optional
	FailedChange *FailedChange `json:"failedChange,omitempty"`

	// AvailableVersions are the versions that this tenant may choose, newest first.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	AvailableVersions []string `json:"availableVersions,omitempty"`

	// VersionOverride is the version or range that one of the class's overrides sets in place of spec.version.
	// +optional
	VersionOverride string `json:"versionOverride,omitempty"`

	// TenantMayNot lists what the class's tenantMay leaves out.
	// +kubebuilder:validation:MaxItems=3
	// +optional
	TenantMayNot []Permission `json:"tenantMayNot,omitempty"`

	// ControllerNamespace is where this tenant's copy of the controller runs.
	// +optional
	ControllerNamespace string `json:"controllerNamespace,omitempty"`

	// Wave is the wave of the class's rollout that this namespace is in.
	// +optional
	Wave string `json:"wave,omitempty"`

	// Checks are the results of the class's rollout.checks: as they stand during a soak, and
	// afterwards as they ended.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Checks []CheckStatus `json:"checks,omitempty"`

	// Refusals are the requests of a controller behind the proxy that RBAC refused, when its log was last
	// read. That is half a minute after a start, at the end of a soak, and on stagger.dev/reconcile.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Refusals []Refusal `json:"refusals,omitempty"`

	// Sleep is set where the class lets the controller sleep.
	// +optional
	Sleep *SleepStatus `json:"sleep,omitempty"`

	// NextTransition is when a window or an expiry next changes the Context's state.
	// +optional
	NextTransition *metav1.Time `json:"nextTransition,omitempty"`

	// NextTransitionType says what happens then: Stop, Start, SuspensionEnds, UpgradesOpen or
	// UpgradesClose.
	// +optional
	NextTransitionType TransitionType `json:"nextTransitionType,omitempty"`

	// Restrictions are the pauses, suspensions and closed windows that are in force, in that
	// order. Of each type of window, it lists at most 8 of the admin's and 8 of the tenant's.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Restrictions []Restriction `json:"restrictions,omitempty"`

	// Ignored lists the tenant's settings that have no effect, because the class does not allow
	// them or the namespace is being deleted.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Ignored []IgnoredSetting `json:"ignored,omitempty"`

	// Windows lists the windows that apply.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Windows []AppliedWindow `json:"windows,omitempty"`

	// UnlistedWindows counts the windows that apply but that windows has no room for.
	// +optional
	UnlistedWindows int32 `json:"unlistedWindows,omitempty"`

	// Notes are remarks for a person, such as on expired annotations and unreadable times.
	// +optional
	Notes []string `json:"notes,omitempty"`

	// LastHandledReconcile echoes the annotation stagger.dev/reconcile.
	// +optional
	LastHandledReconcile string `json:"lastHandledReconcile,omitempty"`

	// Conditions are Ready, Paused, Sleeping, Suspended, UpToDate, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// FailedChange names a change that a Context does not try.
type FailedChange struct {
	// ID is the version, or the id of another change.
	ID string `json:"id"`
	// Halted is true if it is halted for the whole class, so that only an admin can retry it.
	// +optional
	Halted bool `json:"halted,omitempty"`
}

// RevisionStatus is a version together with the class's values and patches that it ran with.
type RevisionStatus struct {
	// Version is the package's version.
	Version string `json:"version"`
	// Settings is the id of the class's values and patches.
	Settings string `json:"settings"`
}

// ContextList is a list of Contexts.
// +kubebuilder:object:root=true
type ContextList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Context `json:"items"`
}

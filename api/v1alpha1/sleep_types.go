package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WakeAnnotation on a Context wakes its controller whenever its value changes. A value that is an
// RFC 3339 time also keeps the controller awake until then.
const WakeAnnotation = "stagger.dev/wake"

// ConditionSleeping is true while a Context's controller is idle and has no pod. Only a Context
// whose class lets it sleep has the condition.
const ConditionSleeping = "Sleeping"

// Reasons of the condition Sleeping.
const (
	ReasonSleeping      = "Sleeping"
	ReasonFallingAsleep = "FallingAsleep"
	// ReasonIdle is for a controller that sleeps if nothing happens for the class's sleep.after.
	ReasonIdle = "Idle"
	// ReasonAwake is for a controller that something keeps awake, which the message names.
	ReasonAwake = "Awake"
	// ReasonCannotWatch is for a controller that stays awake because Stagger could miss a change.
	ReasonCannotWatch = "CannotWatch"
	// ReasonSleepRefused is for a package that must always run. It stalls the Context.
	ReasonSleepRefused = "SleepRefused"
)

// Sleep scales a controller to zero while it has nothing to do.
//
// +kubebuilder:validation:XValidation:rule="!has(self.wakeEvery) || self.when == 'Settled'",message="wakeEvery is only for when: Settled"
type Sleep struct {
	// When is Empty, for a namespace with no object of a managed kind; Settled, for one whose
	// objects are all ready and unchanged; or Never.
	When SleepCondition `json:"when"`

	// After is how long that must have held while the controller was ready, at least a second.
	// Absent: 10m.
	// +optional
	After Duration `json:"after,omitempty"`

	// WakeEvery wakes the controller at least this often, so that it can correct drift. Absent: only
	// a change wakes it.
	// +optional
	WakeEvery Duration `json:"wakeEvery,omitempty"`
}

// SleepCondition says when a controller has nothing to do.
// +kubebuilder:validation:Enum=Empty;Settled;Never
type SleepCondition string

// The conditions for sleep.
const (
	SleepWhenEmpty   SleepCondition = "Empty"
	SleepWhenSettled SleepCondition = "Settled"
	SleepNever       SleepCondition = "Never"
)

// SleepStatus says since when a controller sleeps, and what woke it last. While it is awake, the
// message of the condition Sleeping says why.
type SleepStatus struct {
	// LastChanged names the managed object that changed last, while the controller is idle and not yet asleep.
	// +optional
	LastChanged string `json:"lastChanged,omitempty"`
	// Since is when the controller fell asleep. It is absent while the controller is awake.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// NextWakeUp is when wakeEvery wakes it.
	// +optional
	NextWakeUp *metav1.Time `json:"nextWakeUp,omitempty"`

	// FreedCPU is the CPU that its pods would request if it were awake.
	// +optional
	FreedCPU *resource.Quantity `json:"freedCPU,omitempty"`

	// FreedMemory is the memory that its pods would request if it were awake.
	// +optional
	FreedMemory *resource.Quantity `json:"freedMemory,omitempty"`

	// LastWakeUp is what woke it last.
	// +optional
	LastWakeUp *WakeUp `json:"lastWakeUp,omitempty"`
}

// WakeUp is the end of one sleep.
type WakeUp struct {
	// Time is when Stagger noticed the cause.
	Time metav1.Time `json:"time"`
	// Cause is ObjectChanged, MarkerRemoved, Requested, Periodic, Rollout, Deletion or CannotSleep.
	Cause WakeCause `json:"cause"`
	// Message says more, such as which object changed.
	Message string `json:"message"`
}

// WakeCause is the kind of thing that woke a controller.
type WakeCause string

// The causes of a wake-up.
const (
	// WakeObjectChanged is for a managed object that was created, edited or deleted.
	WakeObjectChanged WakeCause = "ObjectChanged"
	// WakeMarkerRemoved is for an object that an object window has let go.
	WakeMarkerRemoved WakeCause = "MarkerRemoved"
	// WakeRequested is for the annotations wake, reconcile and run-until.
	WakeRequested WakeCause = "Requested"
	// WakePeriodic is for wakeEvery.
	WakePeriodic WakeCause = "Periodic"
	// WakeRollout is for a revision that must run before a rollout can go on.
	WakeRollout WakeCause = "Rollout"
	// WakeDeletion is for finalizers that a deleted Context or namespace waits for.
	WakeDeletion WakeCause = "Deletion"
	// WakeCannotSleep is for a class that no longer lets it sleep, or a kind that cannot be watched.
	WakeCannotSleep WakeCause = "CannotSleep"
)

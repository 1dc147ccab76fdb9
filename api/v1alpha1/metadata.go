package v1alpha1

// Labels that Stagger puts on what it applies.
const (
	// ContextLabel names the Context, and so the class, of a per-namespace object or pod.
	ContextLabel = "stagger.dev/context"
	// NamespaceLabel names the tenant of a per-namespace object or pod.
	NamespaceLabel = "stagger.dev/namespace"
	// VersionLabel holds the package's version, with "+" written as "_".
	VersionLabel = "stagger.dev/version"
	// ClassLabel names the class of a shared object.
	ClassLabel = "stagger.dev/class"
	// ProbeLabel holds the name of the run on each object of a probe.
	ProbeLabel = "stagger.dev/probe"
	// LeftOverLabel names the class of an object that Stagger has kept instead of deleting it.
	LeftOverLabel = "stagger.dev/left-over"
)

// LeftOverTenantAnnotation names the tenant of such an object. A shared object lacks it.
const LeftOverTenantAnnotation = "stagger.dev/left-over-from"

// Annotations that people set.
const (
	// PauseAnnotation stops a Context. It is read on the Context, its Namespace and its class.
	PauseAnnotation = "stagger.dev/pause"
	// PauseReasonAnnotation says why.
	PauseReasonAnnotation = "stagger.dev/pause-reason"
	// PauseUntilAnnotation ends the pause at an RFC 3339 time.
	PauseUntilAnnotation = "stagger.dev/pause-until"
	// SuspendAnnotation tells an object's reconciler to keep its hands off.
	SuspendAnnotation = "stagger.dev/suspend"
	// SuspendReasonAnnotation says why.
	SuspendReasonAnnotation = "stagger.dev/suspend-reason"
	// SuspendUntilAnnotation ends the suspension at an RFC 3339 time.
	SuspendUntilAnnotation = "stagger.dev/suspend-until"
	// RunUntilAnnotation opens a Context's manualSync windows until an RFC 3339 time.
	RunUntilAnnotation = "stagger.dev/run-until"
	// ReconcileAnnotation asks for a pass whenever its value changes. A class rereads its
	// source, and a Context retries what failed.
	ReconcileAnnotation = "stagger.dev/reconcile"
	// RetryAnnotation on a class lifts its newest halt whenever its value changes. A value that
	// ends in @ and a version or an id of settings lifts the halt of that one instead.
	RetryAnnotation = "stagger.dev/retry"
	// AdoptAnnotation offers an existing object to the class that it names.
	AdoptAnnotation = "stagger.dev/adopt"
	// AllowDeletionAnnotation, set to "true", lets somebody delete a CRD or a namespace that Stagger protects.
	AllowDeletionAnnotation = "stagger.dev/allow-deletion"
)

// Finalizers that Stagger sets.
const (
	// Finalizer holds a Context or a class until what was applied for it is gone.
	Finalizer = "stagger.dev/finalizer"
	// DrainFinalizer keeps a controller's Roles and RoleBindings while its namespace is deleted.
	DrainFinalizer = "stagger.dev/drain"
	// JobFinalizer keeps a shared Job that deletes itself until Stagger has seen how it ended.
	JobFinalizer = "stagger.dev/job"
)

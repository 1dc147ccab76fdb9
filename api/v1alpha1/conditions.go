package v1alpha1

// Condition types. Ready, Reconciling and Stalled follow kstatus.
const (
	// ConditionReady is true when the object is in the state that its spec asks for.
	ConditionReady = "Ready"
	// ConditionReconciling is true while Stagger works towards that state.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true when a person must act.
	ConditionStalled = "Stalled"
	// ConditionPaused is true when a Context is stopped and no pod of its controller exists.
	ConditionPaused = "Paused"
	// ConditionSuspended is true while Stagger keeps its hands off.
	ConditionSuspended = "Suspended"
	// ConditionUpToDate is false while a newer version or class setting is still to come.
	ConditionUpToDate = "UpToDate"
	// ConditionSourceReady is false on a class whose source cannot be read.
	ConditionSourceReady = "SourceReady"
)

// Reasons for the usual states.
const (
	ReasonRunning      = "Running"
	ReasonReady        = "Ready"
	ReasonUpToDate     = "UpToDate"
	ReasonNotSuspended = "NotSuspended"
	ReasonStarting     = "Starting"
	ReasonSwapping     = "Swapping"
	ReasonRollingBack  = "RollingBack"
	ReasonRollingOut   = "RollingOut"
	ReasonStopping     = "Stopping"
	ReasonDraining     = "Draining"
	ReasonDeleting     = "Deleting"
	ReasonNotReady     = "WorkloadNotReady"
	ReasonRetrying     = "Retrying"
)

// Reasons why a Context is stopped or left alone.
const (
	ReasonPaused          = "Paused"
	ReasonNamespacePaused = "NamespacePaused"
	ReasonClassPaused     = "ClassPaused"
	ReasonWindowClosed    = "WindowClosed"
	ReasonSuspended       = "Suspended"
	ReasonScaledUpByOther = "ScaledUpByOther"
)

// Reasons why a change waits.
const (
	ReasonWaitingForClass     = "WaitingForClass"
	ReasonWaitingForWave      = "WaitingForWave"
	ReasonWaitingForApproval  = "WaitingForApproval"
	ReasonWaitingForSlot      = "WaitingForSlot"
	ReasonWaitingForShared    = "WaitingForSharedObjects"
	ReasonWaitingForChecks    = "WaitingForChecks"
	ReasonWaitingForStart     = "WaitingForStart"
	ReasonWaitingForPod       = "WaitingForPod"
	ReasonWaitingForQuota     = "WaitingForQuota"
	ReasonRolloutHeld         = "RolloutHeld"
	ReasonUpgradeWindowClosed = "UpgradeWindowClosed"
)

// Reasons why a person must act.
const (
	ReasonClassNotFound            = "ClassNotFound"
	ReasonInvalidClass             = "InvalidClass"
	ReasonNamespaceNotSelected     = "NamespaceNotSelected"
	ReasonNamespaceNotAdopted      = "NamespaceNotAdopted"
	ReasonCopiesNotIsolated        = "CopiesNotIsolated"
	ReasonSecretNotFound           = "SecretNotFound"
	ReasonChannelNotFound          = "ChannelNotFound"
	ReasonVersionNotFound          = "VersionNotFound"
	ReasonVersionNotAllowed        = "VersionNotAllowed"
	ReasonInvalidVersion           = "InvalidVersion"
	ReasonInvalidPackage           = "InvalidPackage"
	ReasonRenderFailed             = "RenderFailed"
	ReasonRenderTimedOut           = "RenderTimedOut"
	ReasonStorageRefused           = "StorageRefused"
	ReasonObjectRefused            = "ObjectRefused"
	ReasonConflict                 = "Conflict"
	ReasonFieldConflict            = "FieldConflict"
	ReasonUpgradePathRefused       = "UpgradePathRefused"
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
	ReasonCheckFailed              = "CheckFailed"
	ReasonSoakFailed               = "SoakFailed"
	ReasonRolledBack               = "RolledBack"
	ReasonHalted                   = "Halted"
	ReasonRolloutFailed            = "RolloutFailed"
	ReasonCRDChangeRefused         = "CRDChangeRefused"
	ReasonDrainBlocked             = "DrainBlocked"
	ReasonTooManyWindows           = "TooManyWindows"
	ReasonInvalidWindow            = "InvalidWindow"
	ReasonWindowNotFound           = "WindowNotFound"
	ReasonObjectWindowRefused      = "ObjectWindowRefused"
	ReasonClusterNameMissing       = "ClusterNameMissing"
	ReasonSourceUnavailable        = "SourceUnavailable"
	ReasonContentChanged           = "ContentChanged"
	ReasonPackageChanged           = "PackageChanged"
	ReasonVerificationFailed       = "VerificationFailed"
)

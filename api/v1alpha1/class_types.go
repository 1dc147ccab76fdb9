package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ControllerClass offers a controller to tenants: where its versions come from, how they are
// rendered and rolled out, and what tenants may change. Whoever writes one is a cluster admin
// in effect.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=stagger
// +kubebuilder:printcolumn:name="Released",type=string,JSONPath=`.status.releasedVersion`
// +kubebuilder:printcolumn:name="Contexts",type=integer,JSONPath=`.status.contexts`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')",message="the name must be a DNS label of at most 40 characters"
// +kubebuilder:validation:XValidation:rule="has(self.spec) && has(self.spec.controllerNamespace) ? (has(oldSelf.spec) && has(oldSelf.spec.controllerNamespace) ? self.spec.controllerNamespace == oldSelf.spec.controllerNamespace : self.spec.controllerNamespace in ['stagger-${INSTANCE}', 'stagger-' + self.metadata.name]) : !has(oldSelf.spec) || !has(oldSelf.spec.controllerNamespace) || oldSelf.spec.controllerNamespace in ['stagger-${INSTANCE}', 'stagger-' + self.metadata.name]",message="spec.controllerNamespace is immutable, and can only be written out as status.controllerNamespace shows it; create another class to move the controllers"
type ControllerClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec ControllerClassSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status ControllerClassStatus `json:"status,omitzero"`
}

// ControllerClassSpec is what the admin offers.
//
// +kubebuilder:validation:XValidation:rule="!has(self.source) || !has(self.source.chart) || has(self.allowedVersions) && size(self.allowedVersions) > 0",message="source.chart needs allowedVersions, such as '>=1.2.0 <2', so that a new major version does not roll out by itself"
// +kubebuilder:validation:XValidation:rule="!has(self.kustomize) || !(has(self.helm) || has(self.source) && has(self.source.chart))",message="a class is either a chart or a kustomize base; remove kustomize, or helm and source.chart"
// +kubebuilder:validation:XValidation:rule="!(has(self.tenantSecrets) && size(self.tenantSecrets) > 0 || has(self.logReaders) && size(self.logReaders) > 0 || has(self.namespaceLabels) && size(self.namespaceLabels) > 0) || !has(self.controllerNamespace) || self.controllerNamespace.contains('${') && !(self.controllerNamespace in ['${NAMESPACE}', '${NAMESPACE?}'])",message="tenantSecrets, logReaders and namespaceLabels need a namespace for each copy, such as controllerNamespace: stagger-${INSTANCE}"
// +kubebuilder:validation:XValidation:rule="!has(self.classSecrets) || size(self.classSecrets) == 0 || !has(self.controllerNamespace) || self.controllerNamespace.contains('${') && !(self.controllerNamespace in ['${NAMESPACE}', '${NAMESPACE?}'])",message="classSecrets needs a namespace for each copy, where no tenant can read them, such as controllerNamespace: stagger-${INSTANCE}"
type ControllerClassSpec struct {
	// Package is the package's name in the source. Absent: source.chart, or the class's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +optional
	Package string `json:"package,omitempty"`

	// Source is where channels and packages are read.
	// +optional
	Source Source `json:"source,omitzero"`

	// Channels are the channels that tenants may follow; the first is the default. Absent: stable.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +optional
	Channels []string `json:"channels,omitempty"`

	// AllowedVersions is a semver range that bounds every Context. It includes prereleases.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	AllowedVersions string `json:"allowedVersions,omitempty"`

	// NamespaceSelector picks the namespaces that may use the class. Absent: all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// AutoCreate creates a default Context in each selected namespace. It never changes or
	// deletes one. It skips kube-*, the operator's namespace and those that Stagger created, unless
	// namespaceSelector names them by the label kubernetes.io/metadata.name.
	// +optional
	AutoCreate bool `json:"autoCreate,omitempty"`

	// ControllerNamespace is where the controllers run; it may hold ${NAMESPACE} or ${INSTANCE}.
	// It is created if missing and cannot be changed. Absent: stagger-${INSTANCE}, or for a class that
	// already runs, what status.controllerNamespace shows.
	// +kubebuilder:validation:MaxLength=80
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?|([a-z0-9][-a-z0-9]*)?\$\{(NAMESPACE\??|INSTANCE)\}([-a-z0-9]*[a-z0-9])?)$`
	// +kubebuilder:validation:XValidation:rule="self != '' && !self.startsWith('-') && !self.endsWith('-')",message="it is empty or cut short; if Flux applies the class, its postBuild substitution has replaced the placeholder with nothing, so give the class the annotation kustomize.toolkit.fluxcd.io/substitute: disabled"
	// +optional
	ControllerNamespace string `json:"controllerNamespace,omitempty"`

	// SharedNamespace holds the shared objects where controllerNamespace differs by tenant.
	// Absent: stagger-<name>, which a plain package gets only if it needs one.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	SharedNamespace string `json:"sharedNamespace,omitempty"`

	// Helm says that each version is a Helm chart, and gives its values. source.chart implies it.
	// +optional
	Helm *Helm `json:"helm,omitempty"`

	// Kustomize says that each version's folder holds a kustomize base.
	// +optional
	Kustomize *Kustomize `json:"kustomize,omitempty"`

	// RunOnce picks parts of a chart or a base, such as its webhook server. They leave every copy, and are
	// taken once from a release in sharedNamespace.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	RunOnce []Target `json:"runOnce,omitempty"`

	// ExtraObjects are manifests that join those of the package, the chart or the base. They may use
	// placeholders, and are sorted, patched and checked like the others.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XPreserveUnknownFields
	// +optional
	ExtraObjects []runtime.RawExtension `json:"extraObjects,omitempty"`

	// ExternalSecrets names Secrets and ConfigMaps that pods need and that somebody else provides. Without
	// that, a version whose pod needs one that it does not bring is refused. A name may use placeholders.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	ExternalSecrets []string `json:"externalSecrets,omitempty"`

	// ClusterRights says what becomes of a ClusterRoleBinding that reaches a copy. Confine grants its
	// rights only in the tenant's and the controller's namespace. Proxy does the same, and adds a sidecar
	// that shows the controller only those two. Refuse refuses the version and lists the rights. Allow
	// keeps them. Absent: Proxy for a version that has such a binding, with admin in place of a role that
	// allows anything, or Refuse where copies share a namespace. A binding that a plain package names
	// after each tenant, as with ${INSTANCE}, is then kept.
	// +optional
	ClusterRights ClusterRights `json:"clusterRights,omitempty"`

	// ClusterRules are rights that each copy holds over the whole cluster. They may name no namespaced
	// kind, and no * among groups, resources or verbs. A copy that runs in its tenant's namespace gets none.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	ClusterRules []ClusterRule `json:"clusterRules,omitempty"`

	// TenantSecrets names Secrets that each tenant creates in its own namespace. Stagger copies their
	// data into the controller's namespace, and restarts the controller when it changes.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	TenantSecrets []string `json:"tenantSecrets,omitempty"`

	// ClassSecrets names Secrets in the operator's namespace, such as a registry's login. Stagger copies
	// them into each controller's namespace and into that of the shared objects, and keeps the copies up to date.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	ClassSecrets []string `json:"classSecrets,omitempty"`

	// LogReaders may list the pods of a tenant's copy and read their logs.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	LogReaders []LogReader `json:"logReaders,omitempty"`

	// NamespaceLabels go on the namespaces that Stagger creates for the class.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`

	// TenantMay lists what tenants may do. Absent: all three. Empty: nothing.
	// +kubebuilder:validation:MaxItems=3
	// +optional
	TenantMay []Permission `json:"tenantMay,omitzero"`

	// TenantValues names the values that a Context may set. Absent: none.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	TenantValues []string `json:"tenantValues,omitempty"`

	// Values fill placeholders, over the package's defaults. They may use placeholders too.
	// +kubebuilder:validation:MaxProperties=128
	// +optional
	Values map[string]string `json:"values,omitempty"`

	// ValuesFromNamespace take values from labels and annotations of the tenant's Namespace. They go
	// over the class's and the overrides' values, and are plain text.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	// +optional
	ValuesFromNamespace []NamespaceValue `json:"valuesFromNamespace,omitempty"`

	// Patches change the package's objects, as in kustomize.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Patches []Patch `json:"patches,omitempty"`

	// ImageRegistry replaces the registry of every container image.
	// +optional
	ImageRegistry string `json:"imageRegistry,omitempty"`

	// Ignore lists fields that somebody else may change.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Ignore []IgnoreRule `json:"ignore,omitempty"`

	// Overrides change settings for some namespaces. All that match apply, in order.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Overrides []Override `json:"overrides,omitempty"`

	// Manages lists the kinds that the controller reconciles, in place of the package's list. Empty: none.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Manages []ManagedKind `json:"manages,omitzero"`

	// Sleep scales a controller to zero while its namespace gives it nothing to do. Absent: never.
	// +optional
	Sleep *Sleep `json:"sleep,omitempty"`

	// ObjectWindows lets tenants' windows select single objects.
	// +optional
	ObjectWindows bool `json:"objectWindows,omitempty"`

	// Adopt takes over existing objects that are annotated stagger.dev/adopt: <class>.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// Paused stops every Context of the class.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Rollout spreads upgrades over waves, and halts a version that fails.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// Notifications are the chats and event sinks that hear of halts, approvals and the like.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Notifications []Notification `json:"notifications,omitempty"`

	// AcceptCRDChanges names breaking CRD changes to apply anyway, by the ids that the refusal gives.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=1024
	// +optional
	AcceptCRDChanges []string `json:"acceptCRDChanges,omitempty"`
}

// Source is where a class reads channels and packages.
//
// +kubebuilder:validation:XValidation:rule="!has(self.verify) || has(self.url) && self.url.startsWith('oci://')",message="verify needs a url that starts with oci://, because only OCI artifacts and charts are signed"
type Source struct {
	// URL starts with https://, oci://, git+https:// or git+ssh://. Absent: the operator's --channels folder.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^(https|oci|git\+https|git\+ssh)://.+$`
	// +optional
	URL string `json:"url,omitempty"`

	// Chart is the name of a Helm chart. It says that url is a chart repository or an OCI registry of
	// charts, whose versions other than prereleases are the channel stable.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +optional
	Chart string `json:"chart,omitempty"`

	// Ref is the branch, tag or commit of a Git source. Absent: its default branch.
	// +optional
	Ref string `json:"ref,omitempty"`

	// Path is the folder within the source that holds the channels.
	// +optional
	Path string `json:"path,omitempty"`

	// SecretRef names a Secret in the operator's namespace with credentials and a CA.
	// +optional
	SecretRef *SecretRef `json:"secretRef,omitempty"`

	// Verify accepts only artifacts and charts that cosign has signed. Absent: nothing is verified.
	// +optional
	Verify *Verify `json:"verify,omitempty"`

	// Interval is the time between reads, at least a second. Absent: 5m, or 3s for the folder.
	// +optional
	Interval Duration `json:"interval,omitempty"`

	// Files are globs within a version's folder. Absent: *.yaml, *.yml and *.json, or every
	// file for a chart or a kustomize base.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Files []string `json:"files,omitempty"`
}

// NamespaceValue takes one value from the tenant's Namespace. Where the Namespace lacks the key, the
// value is that of the overrides, the class or the package.
//
// +kubebuilder:validation:XValidation:rule="has(self.label) != has(self.annotation)",message="set either label or annotation"
type NamespaceValue struct {
	// Name is the value's name, as in its placeholder.
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	Name string `json:"name"`

	// Label is the key of a label.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Label string `json:"label,omitempty"`

	// Annotation is the key of an annotation.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Annotation string `json:"annotation,omitempty"`
}

// SecretRef names a Secret in the operator's namespace.
type SecretRef struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// Duration is a length of time such as 30s, 1h30m or 2d.
// +kubebuilder:validation:MaxLength=24
// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$`
type Duration string

// Permission is something that a class may let its tenants do.
// +kubebuilder:validation:Enum=Pause;Pin;Schedule
type Permission string

const (
	// PermissionPause covers paused and the Context's pause and suspend annotations.
	PermissionPause Permission = "Pause"
	// PermissionPin covers version and channel.
	PermissionPin Permission = "Pin"
	// PermissionSchedule covers windows, references and run-until.
	PermissionSchedule Permission = "Schedule"
)

// Patch is a strategic merge patch or a JSON 6902 patch.
type Patch struct {
	// Target picks the objects. A strategic merge patch may name its object itself instead.
	// +optional
	Target *Target `json:"target,omitempty"`

	// Patch is the patch, as YAML or JSON text.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Patch string `json:"patch"`
}

// Target picks objects of a package, as in kustomize. Every field that is set must match.
type Target struct {
	// Group is a regular expression on the API group.
	// +optional
	Group string `json:"group,omitempty"`
	// Version is a regular expression on the API version.
	// +optional
	Version string `json:"version,omitempty"`
	// Kind is a regular expression on the kind.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Name is a regular expression on the name. It may use placeholders.
	// +optional
	Name string `json:"name,omitempty"`
	// Namespace is a regular expression on the namespace. It may use placeholders.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// LabelSelector is a selector on labels, written as for kubectl.
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`
	// AnnotationSelector is the same on annotations.
	// +optional
	AnnotationSelector string `json:"annotationSelector,omitempty"`
	// Release limits a patch to the objects of each tenant's release, or to those of the release that runs once.
	// Where there is no such second release, Shared picks the shared objects. Only a patch may have it. Absent: both.
	// +optional
	Release Release `json:"release,omitempty"`
}

// Release is one of the two releases of a chart or a base.
//
// +kubebuilder:validation:Enum=Copy;Shared
type Release string

// The releases.
const (
	ReleaseCopy   Release = "Copy"
	ReleaseShared Release = "Shared"
)

// IgnoreRule names fields that Stagger sets at first and leaves to whoever changes them later.
type IgnoreRule struct {
	// Target picks the objects. Absent: all.
	// +optional
	Target *Target `json:"target,omitempty"`

	// Paths are JSON pointers, in which * stands for any key or index.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^/.+$`
	Paths []string `json:"paths"`
}

// Override changes settings for the namespaces that match every filter that it sets.
type Override struct {
	// Namespaces are globs on the namespace's name.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// NamespaceSelector matches the namespace's labels.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Version replaces the tenant's.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Version string `json:"version,omitempty"`

	// Values go over the class's and under the tenant's.
	// +kubebuilder:validation:MaxProperties=128
	// +optional
	Values map[string]string `json:"values,omitempty"`

	// Helm changes the chart's values.
	// +optional
	Helm *HelmOverride `json:"helm,omitempty"`

	// Patches apply after the class's, to per-namespace objects.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Patches []Patch `json:"patches,omitempty"`

	// Sleep replaces the class's.
	// +optional
	Sleep *Sleep `json:"sleep,omitempty"`
}

// ManagedKind names kinds that a controller reconciles.
type ManagedKind struct {
	// Group is a glob on the API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is a glob on the kind.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`

	// Suspend is how one object of the kind is told to be left alone.
	// +optional
	Suspend *SuspendMarker `json:"suspend,omitempty"`

	// Ready is a CEL expression on self that is true for an object that is ready. Absent: the
	// object has observed its generation, and each of the conditions Ready, Synced and
	// Available that it has is true.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Ready string `json:"ready,omitempty"`
}

// SuspendMarker is an annotation or a boolean field that a controller honours.
//
// +kubebuilder:validation:XValidation:rule="has(self.annotation) != has(self.field)",message="a marker is either an annotation or a field"
type SuspendMarker struct {
	// Annotation is the annotation's key.
	// +optional
	Annotation string `json:"annotation,omitempty"`

	// Value is the annotation's value. Absent: "true".
	// +optional
	Value string `json:"value,omitempty"`

	// Field is the dotted path of a field that is set to true, such as spec.suspend.
	// +optional
	Field string `json:"field,omitempty"`
}

// ControllerClassStatus is what Stagger observed. It is written at most every five seconds.
type ControllerClassStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ReleasedVersion is the newest version that has been released in any channel.
	// +optional
	ReleasedVersion string `json:"releasedVersion,omitempty"`

	// SharedVersion is the version that the shared objects come from.
	// +optional
	SharedVersion string `json:"sharedVersion,omitempty"`

	// SharedVersionMessage says why that is not the released version, whenever it is not.
	// +optional
	SharedVersionMessage string `json:"sharedVersionMessage,omitempty"`

	// Borrowed counts, by their owner, the shared objects that the class uses but leaves to somebody else.
	// +optional
	Borrowed []BorrowedObjects `json:"borrowed,omitempty"`

	// UntestedWebhooks lists the first ten of the package's webhooks that could not be tested when the
	// shared objects last changed, each with the reason.
	// +kubebuilder:validation:MaxItems=10
	// +optional
	UntestedWebhooks []string `json:"untestedWebhooks,omitempty"`

	// Settings is the id of the class's values and patches as they stand.
	// +optional
	Settings string `json:"settings,omitempty"`

	// ControllerNamespace is where the class's controllers run, with its placeholder. It never changes.
	// +optional
	ControllerNamespace string `json:"controllerNamespace,omitempty"`

	// Contexts counts the class's Contexts.
	// +optional
	Contexts int32 `json:"contexts"`

	// Versions counts the Contexts on each version, newest first.
	// +optional
	Versions []VersionCount `json:"versions,omitempty"`

	// Signatures say who signed each stored version, newest first, if source.verify is set.
	// +optional
	Signatures []VersionSignature `json:"signatures,omitempty"`

	// Rollouts are the versions and settings that are on their way or halted, and the newest
	// of each channel.
	// +optional
	Rollouts []RolloutStatus `json:"rollouts,omitempty"`

	// Halts are the 16 latest halts, the latest first. Unlike rollouts, they include versions that
	// a newer one has superseded.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Halts []HaltStatus `json:"halts,omitempty"`

	// Warnings name CRDs that a Helm release could delete or that have vanished, versions in the source
	// that are skipped, and the first ten findings of kubectl stagger check for the newest accepted version.
	// +optional
	Warnings []string `json:"warnings,omitempty"`

	// Notifications says how sending to each receiver goes.
	// +optional
	Notifications []ReceiverStatus `json:"notifications,omitempty"`

	// LastHandledReconcile echoes the annotation stagger.dev/reconcile.
	// +optional
	LastHandledReconcile string `json:"lastHandledReconcile,omitempty"`

	// LastHandledRetry echoes the annotation stagger.dev/retry.
	// +optional
	LastHandledRetry string `json:"lastHandledRetry,omitempty"`

	// Conditions are Ready, SourceReady, UpToDate, Suspended, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// BorrowedObjects are shared objects of one owner that a class uses and never writes.
type BorrowedObjects struct {
	// Class is the class that owns them. It is empty if Stagger has not applied them.
	// +optional
	Class string `json:"class,omitempty"`
	// Objects counts them.
	Objects int32 `json:"objects"`
	// First names one of them.
	First string `json:"first"`
}

// VersionCount counts the Contexts on one version.
type VersionCount struct {
	// Version is the version.
	Version string `json:"version"`
	// Contexts counts the Contexts whose currentVersion it is.
	Contexts int32 `json:"contexts"`
}

// ControllerClassList is a list of ControllerClasses.
// +kubebuilder:object:root=true
type ControllerClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ControllerClass `json:"items"`
}

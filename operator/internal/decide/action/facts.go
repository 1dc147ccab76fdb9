package action

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// Facts are what actions found out earlier in the same pass. They cost requests or time, so they
// are gathered only when the planner asks.
type Facts struct {
	// Rendered and Checked are keyed by the revision's id. A check that passed leaves nil.
	Rendered map[string]Rendering
	Checked  map[string]*conditions.Obstacle
	// Found has objects read from the API server, with nil for one that does not exist.
	Found map[inventory.Key]*inventory.Live
	// Inspected tells whether applying a workload would change its pods.
	Inspected map[string]bool
	// Diagnosed says who changed a drifted object, with nil where nobody can be named.
	Diagnosed map[inventory.Key]*inventory.Interference
	// Matches tells, by the ID of a Compare, whether the cluster holds the objects as they are rendered.
	Matches map[string]bool
	// Unpausable marks the autoscalers whose pause could not be set.
	Unpausable map[inventory.Key]bool
	// Applied and Removed mark the objects that were tried.
	Applied, Removed map[inventory.Key]bool
	// Ending says which object could not be applied until a deletion is through.
	Ending string
	// Deferred says, by the name of a step, why its action is left to a later pass. The obstacle waits
	// if the action was only slow.
	Deferred map[string]*conditions.Obstacle

	// Pods is a live read. Scaling down voids it.
	Pods        *PodList
	DeletedPods bool
	// Finalizing has the managed objects that a drain waits for.
	Finalizing *Finalizing
	// CreateFailure is what events say about a StatefulSet without pods.
	CreateFailure *string
	// Managed and Answers are what the checks look at. Both come from memory, without a request.
	Managed *checks.Snapshot
	Answers *checks.Answers
	// Leases and Probe cost requests. ProbeLeft names the objects of a probe that have yet to go.
	Leases    *checks.Leases
	Probe     *checks.ProbeRun
	ProbeLeft *[]string
	// ProxyLogs costs a request for each pod.
	ProxyLogs *checks.ProxyLogs
	// MayStart is the answer of the start rate. If it is no, a pass follows when the turn comes.
	MayStart *bool
	// Protected is true once the pass has tried to protect its objects from Argo CD.
	Protected bool
	// Secrets has the originals of tenantSecrets and classSecrets.
	Secrets map[inventory.Original]SecretState
	// MarkedNamespace is true once the copy's namespace has been edited.
	MarkedNamespace bool
	// KeptLog tells whether any lines of the failed pod were saved.
	KeptLog *bool
}

// NewFacts gives the facts at the start of a pass.
func NewFacts() Facts {
	return Facts{
		Rendered:   map[string]Rendering{},
		Checked:    map[string]*conditions.Obstacle{},
		Found:      map[inventory.Key]*inventory.Live{},
		Inspected:  map[string]bool{},
		Deferred:   map[string]*conditions.Obstacle{},
		Diagnosed:  map[inventory.Key]*inventory.Interference{},
		Matches:    map[string]bool{},
		Unpausable: map[inventory.Key]bool{},
		Applied:    map[inventory.Key]bool{},
		Secrets:    map[inventory.Original]SecretState{},
		Removed:    map[inventory.Key]bool{},
	}
}

// NotePods enters a live read of pods. Until then, one of them could still add a finalizer.
func (f *Facts) NotePods(pods *PodList) { f.Pods, f.Finalizing = pods, nil }

// Rendering is a revision's per-namespace objects, or why there are none.
type Rendering struct {
	Objects []inventory.Object
	// Manages is set also with an Obstacle that is only this tenant's.
	Manages []v1alpha1.ManagedKind
	// MayFinalize stands in for Manages where the package does not say. It is filled only for a deletion.
	MayFinalize []schema.GroupResource
	// Requests is what all its pods ask for together.
	Requests inventory.Requests
	// ServedWebhook names a webhook that its pods serve, if there is one.
	ServedWebhook string
	// RenewAt is when the first of its generated certificates is due for renewal, if it has any.
	RenewAt time.Time
	// OwnRoles names the shared roles with exactly its rules that its bindings refer to.
	OwnRoles []string
	// Obstacle waits if the render is under way, or if what it needs cannot be read for now.
	Obstacle *conditions.Obstacle
}

// PodList is the pods of a Context's workloads, and the ReplicaSets that could make more.
type PodList struct {
	Pods        []inventory.Pod
	ReplicaSets []*inventory.Live
}

// Finalizing is the managed objects of a namespace that still have finalizers.
type Finalizing struct {
	// Objects are the first few, and More is true if there are others.
	Objects []inventory.Ref
	More    bool
	// Unreadable says which managed kinds could not be listed, and Forbidden which of those the
	// operator has no right to list.
	Unreadable, Forbidden string
}

// SecretState is how a Secret compares with its copy. No content gets this far.
type SecretState struct {
	// Missing is true if the original does not exist.
	Missing bool
	// Differs is true if both exist with different data, and Filled if the copy has any.
	Differs, Filled bool
	// OtherType is true if both exist and the copy lacks the type that it should have.
	OtherType bool
}

// IsEmpty reports whether no object is left, and every kind could be listed.
func (f *Finalizing) IsEmpty() bool { return len(f.Objects) == 0 && f.Unreadable == "" }

// Describe words what is left for a message.
func (f *Finalizing) Describe() string {
	if len(f.Objects) == 0 {
		return "any finalizers of kinds that cannot be listed now (" + f.Unreadable + ")"
	}
	names := make([]string, len(f.Objects))
	for i, object := range f.Objects {
		names[i] = object.Kind + " " + object.Name
	}
	if f.More {
		return "the finalizers of " + policy.Some(names) + " and more"
	}
	return "the finalizers of " + policy.Some(names)
}

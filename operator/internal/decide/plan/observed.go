// Package plan decides what to do next for one Context. It is pure: the reconciler observes, asks
// Next, carries out the one action that it gets, and asks again until there is none.
package plan

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Observed is what the caches hold about a Context. Next changes none of it.
type Observed struct {
	Context   *v1alpha1.Context
	Namespace metav1.Object
	// Orphan is true if Context is only a StandIn.
	Orphan bool
	// Class is nil if it does not exist, and ClassRecord until it has been reconciled.
	Class       *v1alpha1.ControllerClass
	ClassRecord *record.Class
	// Record is nil until something is about to be applied.
	Record *record.Context
	Gate   gate.Verdict
	// Overrides has, for each id of settings that could be read, those that match the namespace.
	// While the record is being rebuilt, it covers all settings that are stored for the class.
	Overrides map[string][]int
	// ControllerNamespace is empty without a class.
	ControllerNamespace string
	// OwnNamespace is the namespace of that name, or nil if it does not exist.
	OwnNamespace *metav1.ObjectMeta

	// Live has the objects that carry the Context's labels, ReplicaSets among them, and Pods its pods.
	Live map[inventory.Key]*inventory.Live
	Pods []inventory.Pod
	// Unwatched marks recorded objects whose kind cannot be watched at present.
	Unwatched map[inventory.Key]bool
	// FreeReplicas lists the workloads whose replicas the class's ignore rules leave to others.
	FreeReplicas []inventory.Key
	// MarkerProblem says why an object window's markers could not be set or restored.
	MarkerProblem *gate.Cause
	// Marked is true while managed objects may carry markers on the Context's behalf.
	Marked bool

	// LeadingSince is when this operator took over.
	LeadingSince time.Time
	// Retry is true when it is time to try refused objects and revisions again.
	Retry bool
	// Repairs are the recent ones. It may be nil.
	Repairs *repair.History
	// NextScaleDown is in the future while Stagger backs off from somebody who keeps scaling up.
	NextScaleDown time.Time
	// QueuedToStart is true if the Context has been waiting for its turn under the start rate.
	QueuedToStart bool

	Facts Facts
}

// Facts are what actions found out earlier in the same pass. They cost requests or time, so they
// are gathered only when Next asks.
type Facts struct {
	// Rendered and Checked are keyed by the revision's id. A check that passed leaves nil.
	Rendered map[string]Rendering
	Checked  map[string]*inventory.Refusal
	// Found has objects read from the API server, with nil for one that does not exist.
	Found map[inventory.Key]*inventory.Live
	// Inspected tells whether applying a workload would change its pods.
	Inspected map[inventory.Key]bool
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
	// MayStart is the answer of the start rate. If it is no, a pass follows when the turn comes.
	MayStart *bool
	// Secrets has the tenant's Secrets by name.
	Secrets map[string]SecretState
	// MarkedNamespace is true once the copy's namespace has been edited.
	MarkedNamespace bool
	// KeptLog tells whether any lines of the failed pod were saved.
	KeptLog *bool
}

// NewFacts gives the facts at the start of a pass.
func NewFacts() Facts {
	return Facts{
		Rendered:   map[string]Rendering{},
		Checked:    map[string]*inventory.Refusal{},
		Found:      map[inventory.Key]*inventory.Live{},
		Inspected:  map[inventory.Key]bool{},
		Diagnosed:  map[inventory.Key]*inventory.Interference{},
		Matches:    map[string]bool{},
		Unpausable: map[inventory.Key]bool{},
		Applied:    map[inventory.Key]bool{},
		Secrets:    map[string]SecretState{},
		Removed:    map[inventory.Key]bool{},
	}
}

// Rendering is a revision's per-namespace objects, or why there are none.
type Rendering struct {
	Objects []inventory.Object
	Manages []v1alpha1.ManagedKind
	Refusal *inventory.Refusal
	// Unavailable is true if the stored package or settings are gone, which the class mends.
	Unavailable bool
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

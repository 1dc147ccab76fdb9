package situation

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Observed is what the caches hold about a Context. The planner changes none of it.
type Observed struct {
	Context   *v1alpha1.Context
	Namespace metav1.Object
	// Orphan is true if Context is only a StandIn.
	Orphan bool
	// Class is nil if it does not exist, and ClassRecord until it has been reconciled.
	Class       *v1alpha1.ControllerClass
	ClassRecord *record.Class
	// OtherClasses are all that exist. They are set only while Class is nil.
	OtherClasses []*v1alpha1.ControllerClass
	// Record is nil until something is about to be applied.
	Record *record.Context
	Gate   gate.Verdict
	// Overrides has, for each id of settings that could be read, those that match the namespace.
	// While the record is being rebuilt, it covers all settings that are stored for the class.
	Overrides map[string][]int
	// NamespaceValues has, for the same ids, what those settings take from the Namespace.
	NamespaceValues map[string]map[string]string
	// ControllerNamespace is empty without a class.
	ControllerNamespace string
	// OwnNamespace is the namespace of that name, or nil if it does not exist.
	OwnNamespace *metav1.ObjectMeta

	// Live has the objects that carry the Context's labels, ReplicaSets among them, and Pods its pods.
	Live map[inventory.Key]*inventory.Live
	Pods []inventory.Pod
	// Evicted are the last few of its pods that their kubelet has evicted.
	Evicted []types.UID
	// Ended are those that have ended, and whose Leases have yet to be freed.
	Ended []inventory.EndedPod
	// ExceededQuota says which quota would refuse one of those pods if it had to start again.
	ExceededQuota string
	// Unwatched marks recorded objects whose kind cannot be watched at present.
	Unwatched map[inventory.Key]bool
	// FreeReplicas lists the workloads whose replicas the class's ignore rules leave to others.
	FreeReplicas []inventory.Key
	// MarkerProblem says why an object window's markers could not be set or restored.
	MarkerProblem *conditions.Obstacle
	// Marked is true while managed objects may carry markers on the Context's behalf.
	Marked bool

	// ProxyImage is the one that a new revision gets.
	ProxyImage string
	// LeadingSince is when this operator took over.
	LeadingSince time.Time
	// Failing is true once the Context's passes have met errors for a while.
	Failing bool
	// Retry is true when it is time to try refused objects and revisions again.
	Retry bool
	// Repairs are the recent ones. It may be nil.
	Repairs *repair.History
	// NextScaleDown is in the future while Stagger backs off from somebody who keeps scaling up.
	NextScaleDown time.Time
	// QueuedToStart is true if the Context has been waiting for its turn under the start rate.
	QueuedToStart bool
	// Idle is the timer that the last pass ended with.
	Idle sleep.Timer

	Facts action.Facts
}

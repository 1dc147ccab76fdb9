// Package action is the contract between the planner and the reconciler of Contexts: the actions that
// the planner can ask for, and the facts that they bring back. It is pure.
package action

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Action is one of the types below.
type Action interface{ isAction() }

type base struct{}

func (base) isAction() {}

// Actions that gather facts.
type (
	// Render fills Facts.Rendered.
	Render struct {
		base
		Revision record.Revision
	}
	// Check fills Facts.Checked from a dry run of the objects.
	Check struct {
		base
		Revision record.Revision
		Objects  []inventory.Object
	}
	// Lookup fills Facts.Found.
	Lookup struct {
		base
		Ref inventory.Ref
	}
	// Inspect fills Facts.Inspected, under its ID, for a workload of a revision that has been rendered.
	Inspect struct {
		base
		Revision record.Revision
		Object   inventory.Object
	}
	// ReadPods fills Facts.Pods with NotePods.
	ReadPods struct {
		base
		Workloads []inventory.Workload
	}
	// ReadFinalizing fills Facts.Finalizing. It has Resources only where no Kinds are known.
	ReadFinalizing struct {
		base
		Kinds     []v1alpha1.ManagedKind
		Resources []schema.GroupResource
	}
	// ReadCreateFailure fills Facts.CreateFailure.
	ReadCreateFailure struct {
		base
		Workload *inventory.Live
	}
	// Diagnose fills Facts.Diagnosed for an object that has drifted.
	Diagnose struct {
		base
		Object inventory.Object
	}
	// Compare fills Facts.Matches, under its ID, for a revision that has been rendered.
	Compare struct {
		base
		Revision record.Revision
		// Only limits the comparison to these objects, if there are any.
		Only []inventory.Key
	}
	// ReadManaged fills Facts.Managed. A pass follows when one of the objects changes.
	ReadManaged struct {
		base
		Kinds []v1alpha1.ManagedKind
	}
	// ReadAnswers fills Facts.Answers with what the job has found so far, and keeps it running.
	ReadAnswers struct {
		base
		Job checks.Job
	}
	// ReadLeases fills Facts.Leases. Unless it is Needed, an error only becomes their Problem.
	ReadLeases struct {
		base
		Namespaces []string
		Needed     bool
	}
	// ReadProxyLogs fills Facts.ProxyLogs.
	ReadProxyLogs struct {
		base
		Pods []inventory.Pod
	}
	// AskToStart fills Facts.MayStart.
	AskToStart struct {
		base
		// Periodic is true for a start that nobody waits for, which lets all others go first.
		Periodic bool
	}
)

// ID names the inspection in Facts.Inspected.
func (i Inspect) ID() string {
	return inventory.Hash([]any{i.Revision, i.Object.Ref})
}

// ID names the comparison in Facts.Matches.
func (c Compare) ID() string {
	if len(c.Only) == 0 {
		return c.Revision.ID()
	}
	return c.Revision.ID() + "/" + inventory.Hash(c.Only)
}

// Actions that write.
type (
	// AddFinalizer holds the Context.
	AddFinalizer struct{ base }
	// RemoveFinalizer deletes the record and lets the Context go.
	RemoveFinalizer struct{ base }
	// Save stores the record.
	Save struct {
		base
		Record *record.Context
		Event  *Event
		// Repair is set if the record now asks for a restart in order to undo somebody's change.
		Repair *repair.Repair
	}
	// WriteStatus writes a status that must be out before the next action.
	WriteStatus struct {
		base
		Status v1alpha1.ContextStatus
	}
	// Scale sets a workload's replicas.
	Scale struct {
		base
		Workload *inventory.Live
		Replicas int32
		// Conflict is true if somebody else has scaled up a workload that must be at zero.
		Conflict bool
		// Repair is set if somebody else has scaled a workload that is meant to run.
		Repair *repair.Repair
		Event  *Event
	}
	// PauseAutoscaler pauses a ScaledObject at zero replicas, or ends that. If the pause cannot be
	// set, it fills Facts.Unpausable.
	PauseAutoscaler struct {
		base
		Autoscaler *inventory.Live
		Paused     bool
	}
	// Apply writes objects of the record's revision in order, and saves what came of it with
	// WithApplied.
	Apply struct {
		base
		Items []Item
		Event *Event
	}
	// Remove deletes those of the objects that are Stagger's and hold no data, and fills Facts.Removed.
	// What is then left of a custom resource goes into Facts.Found.
	Remove struct {
		base
		Objects []inventory.Object
	}
	// FreeLeases releases the Leases that pods of one namespace have left. Even if that fails, they are no
	// longer observed as ended.
	FreeLeases struct {
		base
		Namespace string
		Pods      []inventory.EndedPod
	}
	// DeletePods deletes pods gracefully.
	DeletePods struct {
		base
		Pods []inventory.Pod
	}
)

// MarkNamespace edits the labels and annotations of the copy's own namespace.
type MarkNamespace struct {
	base
	Live  *metav1.ObjectMeta
	Edit  namespaces.Edit
	Event *Event
}

// KeepFailedLog saves the last lines of a pod's log in the copy's namespace, and fills Facts.KeptLog.
// Without a Pod it drops what an earlier failure left, which would pass for this one's.
type KeepFailedLog struct {
	base
	Pod     *inventory.Pod
	Version string
}

type (
	// ProtectFromArgoCD annotates objects, and sets Facts.Protected.
	ProtectFromArgoCD struct {
		base
		Objects []*inventory.Live
	}
	// CompareSecret fills Facts.Secrets.
	CompareSecret struct {
		base
		Copy inventory.Object
	}
	// CopySecret gives the copy the data and the type of its original, and updates Facts.Secrets.
	CopySecret struct {
		base
		Copy inventory.Object
	}
)

type (
	// RunProbe fills Facts.Probe. With Create, it first creates those of the objects that do not exist.
	RunProbe struct {
		base
		Objects []*unstructured.Unstructured
		Create  bool
	}
	// RemoveProbe deletes the objects of a run, and fills Facts.ProbeLeft. It deletes the run's Secrets
	// once the objects have gone, or at once if it is the Last try.
	RemoveProbe struct {
		base
		Run  record.Probe
		Last bool
	}
)

// Item is one object to apply.
type Item struct {
	Object inventory.Object
	// Live is nil if the object is not known to exist.
	Live *inventory.Live
	// Replicas is for a workload.
	Replicas int32
	// Repair is set if the object was as it should be, and somebody changed it.
	Repair *repair.Repair
}

// Result is what came of applying one object: a fingerprint, or a refusal.
type Result struct {
	Fingerprint string
	Borrowed    bool
	Obstacle    *conditions.Obstacle
}

// WithApplied gives the objects with the results entered.
func WithApplied(objects []inventory.Object, results map[inventory.Key]Result) []inventory.Object {
	objects = record.CloneObjects(objects)
	for i := range objects {
		object := &objects[i]
		result, tried := results[object.Key()]
		if !tried {
			continue
		}
		object.Refused = result.Obstacle
		if object.Refused != nil {
			continue
		}
		object.Fingerprint, object.Borrowed, object.Applied = result.Fingerprint, result.Borrowed, !result.Borrowed
		if object.Workload != nil {
			object.Workload.Restart = false
		}
	}
	return objects
}

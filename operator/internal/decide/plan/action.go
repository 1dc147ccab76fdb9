package plan

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Plan is either an action, or the Context's state once there is nothing more to do.
type Plan struct {
	Action Action

	Status v1alpha1.ContextStatus
	Member rollout.Member
	// Wake is when to plan again even if no watch fires, or zero.
	Wake time.Time
	// Await is an object outside the watches whose next change is a reason to plan again.
	Await *inventory.Ref
	// Refused is true while something that the API server refused is worth another try later.
	Refused bool
	// RunState is the one that the Context is meant to be in.
	RunState record.RunState
	// NeedsNoPods is true while a stop, a swap or a deletion needs the workloads at zero.
	NeedsNoPods bool
}

// Action is one of the types below.
type Action interface{ isAction() }

type action struct{}

func (action) isAction() {}

// Event is published once its action has succeeded.
type Event struct {
	Warning         bool
	Reason, Message string
}

// Reasons of events.
const (
	EventStopped    = "Stopped"
	EventStarted    = "Started"
	EventSwapping   = "Swapping"
	EventReady      = "Ready"
	EventRolledBack = "RolledBack"
	EventRepaired   = "Repaired"
	EventFailed     = "Failed"
	EventAbandoned  = "Abandoned"

	EventChecksPassed       = "ChecksPassed"
	EventChecksInconclusive = "ChecksInconclusive"
	EventBlameSettled       = "BlameSettled"
)

// Actions that gather facts.
type (
	// Render fills Facts.Rendered.
	Render struct {
		action
		Revision record.Revision
	}
	// Check fills Facts.Checked from a dry run of the objects.
	Check struct {
		action
		Revision record.Revision
		Objects  []inventory.Object
	}
	// Lookup fills Facts.Found.
	Lookup struct {
		action
		Ref inventory.Ref
	}
	// Inspect fills Facts.Inspected.
	Inspect struct {
		action
		Object inventory.Object
	}
	// ReadPods fills Facts.Pods.
	ReadPods struct {
		action
		Workloads []inventory.Object
	}
	// ReadFinalizing fills Facts.Finalizing.
	ReadFinalizing struct {
		action
		Kinds []v1alpha1.ManagedKind
	}
	// ReadCreateFailure fills Facts.CreateFailure.
	ReadCreateFailure struct {
		action
		Workload *inventory.Live
	}
	// Diagnose fills Facts.Diagnosed for an object that has drifted.
	Diagnose struct {
		action
		Object inventory.Object
	}
	// Compare fills Facts.Matches, under its ID, for a revision that has been rendered.
	Compare struct {
		action
		Revision record.Revision
		// Only limits the comparison to these objects, if there are any.
		Only []inventory.Key
	}
	// ReadManaged fills Facts.Managed. A pass follows when one of the objects changes.
	ReadManaged struct {
		action
		Kinds []v1alpha1.ManagedKind
	}
	// ReadAnswers fills Facts.Answers with what the job has found so far, and keeps it running.
	ReadAnswers struct {
		action
		Job checks.Job
	}
	// AskToStart fills Facts.MayStart.
	AskToStart struct{ action }
)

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
	AddFinalizer struct{ action }
	// RemoveFinalizer deletes the record and lets the Context go.
	RemoveFinalizer struct{ action }
	// Save stores the record.
	Save struct {
		action
		Record *record.Context
		Event  *Event
		// Repair is set if the record now asks for a restart in order to undo somebody's change.
		Repair *repair.Repair
	}
	// WriteStatus writes a status that must be out before the next action.
	WriteStatus struct {
		action
		Status v1alpha1.ContextStatus
	}
	// Scale sets a workload's replicas.
	Scale struct {
		action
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
		action
		Autoscaler *inventory.Live
		Paused     bool
	}
	// Apply writes objects of the record's revision in order, and saves what came of it with
	// WithApplied.
	Apply struct {
		action
		Items []Item
		Event *Event
	}
	// Remove deletes those of the objects that are Stagger's, and fills Facts.Removed.
	Remove struct {
		action
		Objects []inventory.Object
	}
	// DeletePods deletes pods gracefully.
	DeletePods struct {
		action
		Pods []inventory.Pod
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

// Outcome is what came of applying one object: a fingerprint, or a refusal.
type Outcome struct {
	Fingerprint string
	Borrowed    bool
	Refusal     *inventory.Refusal
}

// WithApplied gives the objects with the outcomes entered.
func WithApplied(objects []inventory.Object, outcomes map[inventory.Key]Outcome) []inventory.Object {
	objects = record.CloneObjects(objects)
	for i := range objects {
		object := &objects[i]
		outcome, tried := outcomes[object.Key()]
		if !tried {
			continue
		}
		if object.Refused = outcome.Refusal; object.Refused != nil {
			continue
		}
		object.Fingerprint, object.Borrowed, object.Applied = outcome.Fingerprint, outcome.Borrowed, !outcome.Borrowed
		if object.Workload != nil {
			object.Workload.Restart = false
		}
	}
	return objects
}

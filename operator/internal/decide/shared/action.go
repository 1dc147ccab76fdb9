package shared

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Action is one thing for the reconciler to do. Each comment says where its result goes.
type Action interface{ action() }

type (
	// Render fills Facts.Rendered.
	Render struct{ Class, Version, Digest, Settings string }
	// Lookup fills Live, or Facts.Postponed.
	Lookup struct{ Refs []inventory.Ref }
	// Read fills Facts.Whole.
	Read struct{ Ref inventory.Ref }
	// Search looks through the whole cluster for the class's objects, and fills Facts.Found.
	Search struct{}
	// CompareCRDs compares CRDs with the live ones, and fills Facts.Compared. With Dependents, it also
	// finds the objects and Contexts that each change would harm.
	CompareCRDs struct {
		CRDs       []CRD
		Dependents bool
	}
	// CompareVersions fills Facts.Lacking with what the CRDs of Newer lack of Older's.
	CompareVersions struct{ Older, Newer Version }
	// EnsureNamespace creates the namespace of the shared objects, and fills Facts.Namespaces.
	EnsureNamespace struct{ Name string }
	// Check makes dry runs up to the first refusal, and fills Facts.Checked and Facts.Refused.
	Check struct{ Writes []Write }
	// Apply writes objects up to the first refusal. It calls NoteWritten and NoteRepaired, or fills
	// Facts.Refused or Facts.Postponed.
	Apply struct{ Writes []Write }
	// AwaitCRDs waits a short while for new CRDs. It calls NoteEstablished, or fills Facts.Unestablished.
	AwaitCRDs struct{ Names []string }
	// Remove deletes Objects in order, and calls NoteRemoved for them and for those in Leave.
	Remove struct{ Objects, Leave []inventory.Object }
	// Delete deletes an object that stays recorded, leaves its finalizers alone, and fills Live.
	Delete struct{ Object inventory.Object }
	// DeleteStuckPods deletes a StatefulSet's pods that are outdated and not ready, and calls NoteUnblocked.
	DeleteStuckPods struct{ StatefulSet *inventory.Live }
	// Restart makes a workload roll for the configuration that its SharedHash stands for, and calls NoteRestarted.
	Restart struct{ Workload inventory.Object }
	// FindRequests looks for requests that call each webhook and work now, and fills Facts.Requests.
	FindRequests struct {
		Version  string
		Webhooks []Webhook
	}
	// TestWebhooks makes the requests of the version on trial, and fills Facts.Answers.
	TestWebhooks struct {
		Version  string
		Requests []record.TestRequest
	}
	// ReleaseJob takes Stagger's finalizer off a Job, and fills Live or Facts.Unreleased.
	ReleaseJob struct{ Job *inventory.Live }
	// SetState replaces State.
	SetState struct{ State record.Shared }
	// Save does the same, and writes the class's record at once.
	Save struct{ State record.Shared }
	// Done ends the pass, with the state to record and the memory for the next one.
	Done struct {
		State  record.Shared
		Memory Memory
	}
)

func (Render) action()          {}
func (Lookup) action()          {}
func (Read) action()            {}
func (Search) action()          {}
func (CompareCRDs) action()     {}
func (CompareVersions) action() {}
func (EnsureNamespace) action() {}
func (Check) action()           {}
func (Apply) action()           {}
func (AwaitCRDs) action()       {}
func (Remove) action()          {}
func (Delete) action()          {}
func (DeleteStuckPods) action() {}
func (Restart) action()         {}
func (FindRequests) action()    {}
func (TestWebhooks) action()    {}
func (ReleaseJob) action()      {}
func (SetState) action()        {}
func (Save) action()            {}
func (Done) action()            {}

// Write is one shared object that differs from what is wanted.
type Write struct {
	Entry inventory.Object
	// Live is nil for an object that is missing.
	Live *inventory.Live
	// Either Manifest or CRD is set. A CRD is decoded only when it is sent, because hundreds of
	// decoded CRDs would not fit in memory.
	Manifest *unstructured.Unstructured
	CRD      *CRD
	Ignored  func(*unstructured.Unstructured) inventory.Ignored
	// Owner is whose object this is expected to be, and Adopt says whether the adopt annotation counts.
	Owner inventory.Owner
	Adopt bool
	// Replicas replace a workload's, if set.
	Replicas *int32
	// Repair is true if the object was in place before.
	Repair bool
	// Replace is true for a Job that is to run again with the same content.
	Replace bool
}

// WriteID is the same for writes of the same content to the same object.
type WriteID struct {
	inventory.Key
	Hash string
}

// ID names the write in Facts.
func (w Write) ID() WriteID { return WriteID{w.Entry.Key(), w.Entry.Hash} }

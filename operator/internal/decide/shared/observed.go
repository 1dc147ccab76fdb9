package shared

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Observed is all that a decision about a class's shared objects rests on.
type Observed struct {
	Class *v1alpha1.ControllerClass
	// Record has the class's catalog and halts. State starts as its Shared, and follows the pass's writes.
	Record *record.Class
	State  record.Shared
	// Deleting is true for a deleted class whose Contexts are gone.
	Deleting bool

	// Heads are the newest released versions of the channels, Released all released versions, and
	// Settings the released ids of settings. All three are newest first.
	Heads, Released, Settings []string
	// InUse are the revisions that Contexts run or may go back to. Needed has their versions and
	// those that Contexts wait for, newest first.
	InUse  []record.Revision
	Needed []string
	// Upcoming are the revisions that Contexts are about to take. Rebinding is true while a copy may be bound to
	// the role of a revision that is not in use.
	Upcoming  []record.Revision
	Rebinding bool
	// AllReported is false until every Context has said what it runs and waits for.
	AllReported bool
	// RendersEnded counts the class's renders that have ended in the background.
	RendersEnded int64
	// OtherClasses has every other class by name.
	OtherClasses map[string]OtherClass

	// Live has what the watches show of the recorded objects, and what the pass has read or written
	// since. An object that is known to be missing has a nil entry.
	Live map[inventory.Key]*inventory.Live
	// Unwatched marks the recorded objects whose kind has not been listed yet.
	Unwatched map[inventory.Key]bool

	Memory Memory
	Facts  Facts
}

// OtherClass is what a class needs to know of another.
type OtherClass struct {
	Package string
	// Record is empty if the class has none yet.
	Record *record.Class
}

// Memory is kept between passes, and is not needed after a restart.
type Memory struct {
	// LookAt is when to decide again even if nothing has changed, because no watch shows the cure of a refusal.
	LookAt     time.Time
	RetryDelay time.Duration
	DecidedAt  time.Time
	// RendersEnded is what was observed at the last decision.
	RendersEnded int64
	// Blocked is true if the last decision could not put everything in place. Drift then waits for LookAt.
	Blocked bool
	// Repairs are counted since the class's RepairsSince, a hash, last changed.
	Repairs      *repair.History
	RepairsSince string
	// Unblocked has the generation of each StatefulSet whose stuck pods were last deleted.
	Unblocked map[types.UID]int64
	// TestedAt is when the webhooks were last tested, and TestAt when that is due again.
	TestedAt, TestAt time.Time
	// UnclearSince is set while the tests of some webhook show nothing.
	UnclearSince time.Time
	// AwaitedBundle is set if the last test failed for a caBundle that is still to be filled.
	AwaitedBundle string
	Outages       Outages
	// FailedJob describes a Job of the version in place that has failed, and that no trial has halted it for.
	FailedJob string
}

// Facts are the results of the pass's actions.
type Facts struct {
	Rendered map[Render]Rendering
	// Whole has the objects that were read whole, and nil for one that is missing.
	Whole map[inventory.Key]*unstructured.Unstructured
	// Compared is keyed by the CRD's hash.
	Compared map[string]Comparison
	// Lacking holds the results of CompareVersions, keyed by its two versions.
	Lacking map[[2]string][]Loss
	// Checked marks the writes whose dry run was made. Refused has those that the API server
	// refused, in a dry run or for real.
	Checked map[WriteID]bool
	Refused map[WriteID]*conditions.Obstacle
	// Written has the hash that each object was last written with.
	Written map[inventory.Key]string
	// Postponed says why an object can be neither read nor written for now.
	Postponed map[inventory.Key]string
	// Unestablished has the CRDs that were waited for in vain: a refusal, or nil for one that is only slow.
	Unestablished map[string]*conditions.Obstacle
	// Requests has those that were found for each webhook. Answers is nil until the pass has made them,
	// and leaves out those that were accepted.
	Requests map[record.WebhookRef][]record.TestRequest
	Answers  map[record.TestRequest]Answer
	// Unreleased marks the Jobs whose finalizer could not be taken off.
	Unreleased map[inventory.Key]bool
	// Found is nil until the cluster has been searched.
	Found      *[]*inventory.Live
	Namespaces map[string]bool
}

// NewFacts gives the facts at the start of a pass.
func NewFacts() Facts {
	return Facts{
		Rendered:      map[Render]Rendering{},
		Whole:         map[inventory.Key]*unstructured.Unstructured{},
		Compared:      map[string]Comparison{},
		Lacking:       map[[2]string][]Loss{},
		Checked:       map[WriteID]bool{},
		Refused:       map[WriteID]*conditions.Obstacle{},
		Written:       map[inventory.Key]string{},
		Postponed:     map[inventory.Key]string{},
		Unestablished: map[string]*conditions.Obstacle{},
		Namespaces:    map[string]bool{},
		Unreleased:    map[inventory.Key]bool{},
		Requests:      map[record.WebhookRef][]record.TestRequest{},
	}
}

// Rendering is a version's shared objects, or why there are none.
type Rendering struct {
	Version  Version
	Obstacle *conditions.Obstacle
	// Unavailable is true if the package or the settings are not stored, or are being rendered.
	Unavailable bool
	// Provisional is true if the cluster does not know one of the package's kinds. An object of
	// that kind may turn out to be cluster-scoped, and so shared, once its CRD arrives. It is also true
	// while the render is under way.
	Provisional bool
}

// NoteJobs records the contents of Jobs that an earlier pass knew to have run.
func (o *Observed) NoteJobs(contents []string) {
	for _, content := range contents {
		o.State.Jobs = withJob(o.State.Jobs, content)
	}
}

// NoteWritten records a write at once, so that it is remembered even if the pass ends with an error.
func (o *Observed) NoteWritten(write Write, live *inventory.Live, borrowed bool) {
	entry := write.Entry
	entry.Applied, entry.Fingerprint = true, live.Fingerprint
	if borrowed {
		entry = asBorrowed(entry, live)
	}
	o.State.Objects = withEntries(o.State.Objects, entry)
	o.Live[entry.Key()], o.Facts.Written[entry.Key()] = live, entry.Hash
	delete(o.Facts.Whole, entry.Key())
	switch entry.Key().GroupKind {
	case inventory.Job:
		o.State.Jobs = withJob(o.State.Jobs, live.Content)
		o.State.UnfinishedJobs = withoutJob(o.State.UnfinishedJobs, live.Content)
	case inventory.CRD:
		if (write.Live == nil || !write.Entry.Applied) && !slices.Contains(o.State.Unestablished, entry.Name) {
			o.State.Unestablished = append(slices.Clip(o.State.Unestablished), entry.Name)
		}
	}
}

// NoteEstablished records that the API server serves a new CRD.
func (o *Observed) NoteEstablished(name string) {
	o.State.Unestablished = slices.DeleteFunc(slices.Clone(o.State.Unestablished), func(other string) bool {
		return other == name
	})
}

// NoteRemoved forgets an object.
func (o *Observed) NoteRemoved(key inventory.Key) {
	o.State.Objects = slices.DeleteFunc(slices.Clone(o.State.Objects), func(object inventory.Object) bool {
		return object.Key() == key
	})
	if o.Facts.Found != nil {
		o.Facts.Found = new(slices.DeleteFunc(slices.Clone(*o.Facts.Found), func(live *inventory.Live) bool {
			return live.Key() == key
		}))
	}
}

func asBorrowed(entry inventory.Object, live *inventory.Live) inventory.Object {
	entry.Applied, entry.Borrowed, entry.Fingerprint = false, true, borrowedFingerprint(live)
	return entry
}

// withEntries gives a copy of the list in which the entries replace those of the same objects.
func withEntries(objects []inventory.Object, entries ...inventory.Object) []inventory.Object {
	objects = slices.Clone(objects)
	for _, entry := range entries {
		if i := inventory.Index(objects, entry.Key()); i >= 0 {
			objects[i] = entry
		} else {
			objects = append(objects, entry)
		}
	}
	return objects
}

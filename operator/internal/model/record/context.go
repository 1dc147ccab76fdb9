// Package record defines what Stagger stores in the cluster about each Context and class. Every
// later release must read these forms, so a JSON field is added and never renamed, even where its
// name in Go has changed. It is pure.
package record

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Context is what Stagger remembers of one Context.
type Context struct {
	// Request is the last one that was honoured, and Spec the hash of what the tenant had written
	// then. Together they tell a tenant's edit from the class's.
	Request Request `json:"request,omitzero"`
	Spec    string  `json:"spec,omitempty"`

	// Revision is what runs, or is being brought about.
	Revision Revision           `json:"revision"`
	Objects  []inventory.Object `json:"objects,omitempty"`
	// Manages is the package's list, and ClassManages the class's, kept for a drain without either.
	Manages      []v1alpha1.ManagedKind `json:"manages,omitempty"`
	ClassManages []v1alpha1.ManagedKind `json:"classManages,omitzero"`
	// Ignore is the hash of the class's ignore rules when the objects were last applied.
	Ignore string `json:"ignore,omitempty"`

	// Attempt is set until Revision has become ready and lasted its soak.
	Attempt *Attempt `json:"trial,omitempty"`
	// ReadyVersion is the last version that became ready.
	ReadyVersion string `json:"readyVersion,omitempty"`
	// LastKnownGood is where a rollback leads.
	LastKnownGood *Revision `json:"good,omitempty"`
	// Soaked is what last lasted a whole soak.
	Soaked Subjects `json:"proven,omitzero"`
	// UnaffectedBy is the last id of settings that changed none of this Context's objects.
	UnaffectedBy string `json:"unaffectedBy,omitempty"`

	// Checks are the results with which the checks of the last attempt ended.
	Checks []v1alpha1.CheckStatus `json:"checks,omitempty"`
	// PendingBlame is set while it is open whether a failed check counts against the class's change.
	PendingBlame *PendingBlame `json:"pendingBlame,omitempty"`
	// Uncured has the broken objects of a blame that a retry has cut short, until the next attempt.
	Uncured ObjectStates `json:"uncured,omitzero"`

	Failures []Failure `json:"failures,omitempty"`
	// Refusals are revisions that the API server would not take, by id.
	Refusals map[string]*conditions.Obstacle `json:"refusals,omitempty"`
	// ReconcileToken is the last request to retry that was seen.
	ReconcileToken string `json:"reconcileToken,omitempty"`
	// SlotReleased is the number of the last upgrade slot that was given back.
	SlotReleased int64 `json:"grantDone,omitempty"`

	// RunState is the last one that Stagger has brought about.
	RunState RunState `json:"runState,omitempty"`
	// ResumesWithoutClass is true during a stop that the class is known to have no part in.
	ResumesWithoutClass bool `json:"resumesWithoutClass,omitempty"`
	// Sleep is set from falling asleep until the wake-up.
	Sleep      *Sleep  `json:"sleep,omitempty"`
	LastWakeUp *WakeUp `json:"lastWakeUp,omitempty"`
	// ServedWebhook names a webhook that the revision's own pods serve, which rules out sleep.
	ServedWebhook string `json:"servedWebhook,omitempty"`
	// NamespaceChecked is false in a record from before plain packages had to adopt a copy's namespace,
	// until that namespace has been marked as this tenant's.
	NamespaceChecked bool `json:"namespaceChecked,omitempty"`
	// Removing is true once a deletion has nothing more to drain.
	Removing bool `json:"removing,omitempty"`
	// SettingsUnknown is true for a rebuilt record whose objects match none of the stored settings.
	SettingsUnknown bool `json:"settingsUnknown,omitempty"`
}

// RunState says whether a controller is meant to have pods, and if not, for which kind of reason.
type RunState string

// The run states.
const (
	Running RunState = ""
	// Stopped is for a pause, a closed window, or a namespace that may not use the class.
	Stopped RunState = "Stopped"
	// Sleeping is for a controller that has nothing to do.
	Sleeping RunState = "Sleeping"
)

// storedContext is Context as it is stored. The format has a field of its own for the run state Stopped.
type storedContext struct {
	contextFields
	Stopped bool `json:"stopped,omitempty"`
}

// contextFields is Context without its methods.
type contextFields Context

// MarshalJSON writes the stored form.
func (c Context) MarshalJSON() ([]byte, error) {
	stored := storedContext{contextFields: contextFields(c), Stopped: c.RunState == Stopped}
	if stored.Stopped {
		stored.RunState = ""
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form. It refuses a record that could not stop its controller, so
// that a damaged one is rebuilt like a lost one.
func (c *Context) UnmarshalJSON(data []byte) error {
	var stored storedContext
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if *c = Context(stored.contextFields); stored.Stopped {
		c.RunState = Stopped
	}
	inconsistent := func(object inventory.Object) bool {
		return object.Name == "" || object.IsWorkload() != (object.Workload != nil)
	}
	if c.Revision.Version == "" || !slices.ContainsFunc(c.Objects, inventory.Object.IsWorkload) || slices.ContainsFunc(c.Objects, inconsistent) {
		return errors.New("the record lacks its version or its workloads")
	}
	return nil
}

// Clone gives a copy whose fields, list entries and attempt may be changed.
func (c *Context) Clone() *Context {
	clone := *c
	clone.Objects = CloneObjects(c.Objects)
	clone.Failures = slices.Clone(c.Failures)
	clone.Refusals = maps.Clone(c.Refusals)
	if c.Attempt != nil {
		attempt := *c.Attempt
		clone.Attempt = &attempt
	}
	if c.PendingBlame != nil {
		clone.PendingBlame = new(*c.PendingBlame)
	}
	if c.Sleep != nil {
		clone.Sleep = new(*c.Sleep)
	}
	return &clone
}

// CloneObjects gives a copy whose entries and workloads may be changed.
func CloneObjects(objects []inventory.Object) []inventory.Object {
	clone := slices.Clone(objects)
	for i, object := range clone {
		if object.Workload != nil {
			workload := *object.Workload
			clone[i].Workload = &workload
		}
	}
	return clone
}

// Revisions lists those that the Context runs or may go back to.
func (c *Context) Revisions() []Revision {
	if c.LastKnownGood == nil || c.LastKnownGood.Equal(c.Revision) {
		return []Revision{c.Revision}
	}
	return []Revision{c.Revision, *c.LastKnownGood}
}

// Rebuilding reports whether the record was rebuilt from the cluster, and still lacks a revision
// that can be rendered.
func (c *Context) Rebuilding() bool { return c != nil && c.Revision.Digest == "" }

// Package record defines what Stagger stores in the cluster about each Context and class. Every
// later release must read these forms, so fields are added and never renamed. It is pure.
package record

import (
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Revision is a version with all that renders it.
type Revision struct {
	Version string `json:"version"`
	// Digest names the stored package. It is empty in a record rebuilt from the cluster.
	Digest string `json:"digest,omitempty"`
	// Settings names the stored values and patches of the class.
	Settings string `json:"settings,omitempty"`
	// Overrides are the positions of those of the settings' overrides that match the namespace.
	Overrides []int `json:"overrides,omitempty"`
	// Values are the tenant's.
	Values map[string]string `json:"values,omitempty"`
}

// ID is the same for equal revisions.
func (r Revision) ID() string { return "rev-" + inventory.Hash(r) }

// Equal reports whether both render the same.
func (r Revision) Equal(other Revision) bool {
	return r.Subjects() == other.Subjects() && r.Digest == other.Digest &&
		slices.Equal(r.Overrides, other.Overrides) && maps.Equal(r.Values, other.Values)
}

// Subjects gives the two parts of a revision that the class rolls out.
func (r Revision) Subjects() Subjects { return Subjects{r.Version, r.Settings} }

// Subjects is a version and an id of settings. The two never look alike, so one string can name either.
type Subjects struct {
	Version  string `json:"version,omitempty"`
	Settings string `json:"settings,omitempty"`
}

// Has reports whether subject is one of the two.
func (s Subjects) Has(subject string) bool { return subject == s.Version || subject == s.Settings }

// Request is the version and channel that count for a Context, after tenantMay and overrides.
type Request struct {
	Version string `json:"version,omitempty"`
	Channel string `json:"channel,omitempty"`
	// ByOverride is true if the version is the admin's.
	ByOverride bool `json:"byOverride,omitempty"`
}

// Context is Stagger's memory of one Context.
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
	ClassManages []v1alpha1.ManagedKind `json:"classManages,omitempty"`
	// Ignore is the hash of the class's ignore rules when the objects were last applied.
	Ignore string `json:"ignore,omitempty"`

	// Trial is set until Revision has become ready and lasted its soak.
	Trial *Trial `json:"trial,omitempty"`
	// ReadyVersion is the last version that became ready.
	ReadyVersion string `json:"readyVersion,omitempty"`
	// Good is where a rollback leads.
	Good *Revision `json:"good,omitempty"`
	// Proven is what last lasted a whole soak.
	Proven Subjects `json:"proven,omitzero"`

	Failures []Failure `json:"failures,omitempty"`
	// Refusals are revisions that the API server would not take, by id.
	Refusals map[string]*inventory.Refusal `json:"refusals,omitempty"`
	// ReconcileToken is the last request to retry that was seen.
	ReconcileToken string `json:"reconcileToken,omitempty"`
	// GrantDone is the last grant that was given back.
	GrantDone int64 `json:"grantDone,omitempty"`

	Stopped bool `json:"stopped,omitempty"`
	// Removing is true once a deletion has nothing more to drain.
	Removing bool `json:"removing,omitempty"`
}

// Clone gives a copy whose fields, list entries and trial may be changed.
func (c *Context) Clone() *Context {
	clone := *c
	clone.Objects = CloneObjects(c.Objects)
	clone.Failures = slices.Clone(c.Failures)
	clone.Refusals = maps.Clone(c.Refusals)
	if c.Trial != nil {
		trial := *c.Trial
		clone.Trial = &trial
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
	if c.Good == nil || c.Good.Equal(c.Revision) {
		return []Revision{c.Revision}
	}
	return []Revision{c.Revision, *c.Good}
}

// Cause says who brought a revision about.
type Cause string

// The causes of a trial.
const (
	CauseFirstStart Cause = "FirstStart"
	CauseTenant     Cause = "Tenant"
	CauseClass      Cause = "Class"
	CauseRollback   Cause = "Rollback"
)

// Trial follows a revision from its first write until it is trusted.
type Trial struct {
	Cause Cause `json:"cause"`
	// Edit is what a failure of a tenant's edit is remembered under.
	Edit string `json:"edit,omitempty"`
	// Forced is true while leaving an excluded version, which no setting of the tenant's delays.
	Forced bool `json:"forced,omitempty"`
	// Grant is the slot that the swap holds.
	Grant int64 `json:"grant,omitempty"`
	// Generation is the Context's at the start, or zero once a failure could be the tenant's doing.
	Generation int64 `json:"generation,omitempty"`

	// GoodAsked is what the last good revision answered. A rollback restores it, so that a tenant's
	// edit that failed is open again.
	GoodAsked Asked `json:"goodAsked,omitzero"`

	// Ready is true once the revision has been ready.
	Ready bool `json:"ready,omitempty"`
	// Failed is true once it has failed with nowhere to go back to.
	Failed bool `json:"failed,omitempty"`
	// Waited runs towards the deadline while the revision is not ready, and Soaked while it is.
	Waited Stopwatch `json:"waited,omitzero"`
	Soaked Stopwatch `json:"soaked,omitzero"`
	// Restarts are those that each pod, by UID, already had when the revision became ready.
	Restarts map[string]int32 `json:"restarts,omitempty"`
}

// Asked is a Context's Request and Spec at one time.
type Asked struct {
	Request Request `json:"request,omitzero"`
	Spec    string  `json:"spec,omitempty"`
}

// Failure is something that is not tried again until somebody asks.
type Failure struct {
	// Subject is the version or the settings that the class brought, or the trial's Edit, or else
	// the whole revision's id.
	Subject string `json:"subject"`
	// Spec is the hash of a tenant's edit that failed. Another edit voids the failure.
	Spec    string `json:"spec,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Counts is true if the failure speaks against the subject, and Doubtful if the tenant's
	// values or pin may have had a part in it.
	Counts   bool `json:"counts,omitempty"`
	Doubtful bool `json:"doubtful,omitempty"`
	// RetryToken is the class's at the time. Another one voids the failure.
	RetryToken string `json:"retryToken,omitempty"`
}

// Stopwatch measures time across stops and restarts of the operator.
type Stopwatch struct {
	Since  time.Time     `json:"since,omitzero"`
	Banked time.Duration `json:"banked,omitempty"`
}

// Running reports whether time is being counted.
func (s Stopwatch) Running() bool { return !s.Since.IsZero() }

// Elapsed gives the time counted so far.
func (s Stopwatch) Elapsed(now time.Time) time.Duration {
	if !s.Running() {
		return s.Banked
	}
	return s.Banked + max(0, now.Sub(s.Since))
}

// Started gives the stopwatch counting on from now.
func (s Stopwatch) Started(now time.Time) Stopwatch {
	if !s.Running() {
		s.Since = now.UTC()
	}
	return s
}

// Stopped gives the stopwatch halted at now.
func (s Stopwatch) Stopped(now time.Time) Stopwatch { return Stopwatch{Banked: s.Elapsed(now)} }

// Reaches gives the time at which a running stopwatch shows limit.
func (s Stopwatch) Reaches(limit time.Duration) time.Time { return s.Since.Add(limit - s.Banked) }

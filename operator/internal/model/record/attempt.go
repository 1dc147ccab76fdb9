package record

import (
	"encoding/json"
	"time"
)

// Attempt follows a revision from its first write until it has lasted its soak.
type Attempt struct {
	State AttemptState `json:"-"`
	// Timer counts towards the soak in the state Soaking, and towards the progress deadline in
	// Starting and Unready. It stands still while the Context is stopped or suspended.
	Timer Stopwatch `json:"-"`
	// SoakedBefore is how much of the soak was done when the state became Unready.
	SoakedBefore time.Duration `json:"-"`

	Cause Cause `json:"cause"`
	// Edit is what a failure of a tenant's edit is remembered under.
	Edit string `json:"edit,omitempty"`
	// Forced is true while leaving an excluded version, which no setting of the tenant's delays.
	Forced bool `json:"forced,omitempty"`
	// Unreleased is true for an admin's change that is neither a version nor settings, such as the
	// removal of an ignore rule.
	Unreleased bool `json:"unreleased,omitempty"`
	// Slot is the number of the upgrade slot that the swap holds.
	Slot int64 `json:"grant,omitempty"`
	// Generation is the Context's at the start, or zero once a failure could be the tenant's doing.
	Generation int64 `json:"generation,omitempty"`

	// GoodAsked is what the tenant had asked for when the last known good revision was taken. A
	// rollback restores it, so that any edit since then counts as still to be done.
	GoodAsked Asked `json:"goodAsked,omitzero"`

	// Baseline is set if the objects check applies to the attempt. Nobody changes it.
	Baseline *Baseline `json:"baseline,omitempty"`
	// PullFailingSince is when the startup check first saw that an image cannot be pulled.
	PullFailingSince time.Time `json:"pullFailingSince,omitzero"`

	// Pods has the restart count, by UID, of each pod that the soak began with. Before the soak, it
	// has those that are older than the attempt, where the startup check needs to know.
	Pods map[string]int32 `json:"restarts,omitempty"`
	// PodsLost counts how often the soak began anew because those pods were gone.
	PodsLost int `json:"podsLost,omitempty"`
}

// AttemptState says where an attempt stands. One that succeeds, or is rolled back, ends.
type AttemptState int

// The states of an attempt.
const (
	// Starting lasts until the revision is ready for the first time.
	Starting AttemptState = iota
	// Soaking is for a revision that is ready.
	Soaking
	// Unready is for one that was ready and is not now.
	Unready
	// Failed is for one that never became ready, and has no revision to go back to.
	Failed
	// Crashed is for one that failed after it was ready, and has no revision to go back to.
	Crashed
)

func (s AttemptState) String() string {
	return [...]string{"Starting", "Soaking", "Unready", "Failed", "Crashed"}[s]
}

// NotYetReady reports whether there is an attempt whose revision has never been ready.
func (a *Attempt) NotYetReady() bool { return a != nil && (a.State == Starting || a.State == Failed) }

// HasFailed reports whether there is an attempt that has failed.
func (a *Attempt) HasFailed() bool { return a != nil && (a.State == Failed || a.State == Crashed) }

// InSoak reports whether there is an attempt that has been ready and has not failed.
func (a *Attempt) InSoak() bool { return a != nil && (a.State == Soaking || a.State == Unready) }

// SoakTime gives how much of the soak is done.
func (a *Attempt) SoakTime(now time.Time) time.Duration {
	if a.State == Soaking {
		return a.Timer.Elapsed(now)
	}
	return a.SoakedBefore
}

// storedAttempt is Attempt as it is stored: the format spells the state as two flags and two stopwatches.
type storedAttempt struct {
	attemptFields
	Ready  bool      `json:"ready,omitempty"`
	Failed bool      `json:"failed,omitempty"`
	Waited Stopwatch `json:"waited,omitzero"`
	Soaked Stopwatch `json:"soaked,omitzero"`
}

// attemptFields is Attempt without its methods.
type attemptFields Attempt

// MarshalJSON writes the stored form.
func (a Attempt) MarshalJSON() ([]byte, error) {
	stored := storedAttempt{attemptFields: attemptFields(a), Ready: !a.NotYetReady(), Failed: a.HasFailed()}
	if a.State == Soaking {
		stored.Soaked = a.Timer
	} else {
		stored.Waited, stored.Soaked.Banked = a.Timer, a.SoakedBefore
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (a *Attempt) UnmarshalJSON(data []byte) error {
	var stored storedAttempt
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	switch *a = Attempt(stored.attemptFields); {
	case stored.Failed && stored.Ready:
		a.State = Crashed
	case stored.Failed:
		a.State = Failed
	case !stored.Ready:
		a.State, a.Timer = Starting, stored.Waited
	case stored.Waited != Stopwatch{}:
		a.State, a.Timer, a.SoakedBefore = Unready, stored.Waited, stored.Soaked.Banked
	default:
		a.State, a.Timer = Soaking, stored.Soaked
	}
	return nil
}

// Cause says who brought a revision about.
type Cause string

// The causes of an attempt.
const (
	CauseFirstStart Cause = "FirstStart"
	CauseTenant     Cause = "Tenant"
	CauseClass      Cause = "Class"
	CauseRollback   Cause = "Rollback"
)

// Asked is a Context's Request and Spec at one time.
type Asked struct {
	Request Request `json:"request,omitzero"`
	Spec    string  `json:"spec,omitempty"`
}

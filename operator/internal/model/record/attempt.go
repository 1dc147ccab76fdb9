package record

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Attempt follows a change from its first write until its revision has lasted its soak.
type Attempt struct {
	Change Change `json:"change"`
	// Earlier are the changes in the revision whose own attempts this one has cut short.
	Earlier []Change     `json:"earlier,omitempty"`
	State   AttemptState `json:"state"`
	// Timer counts towards the soak in the state Soaking, and towards the progress deadline in
	// Starting and Unready. It stands still while the Context is stopped or suspended.
	Timer Stopwatch `json:"timer,omitzero"`
	// SoakedBefore is how much of the soak was done when the state became Unready.
	SoakedBefore time.Duration `json:"soakedBefore,omitempty"`

	// Forced is true while leaving an excluded version, which no setting of the tenant's delays.
	Forced bool `json:"forced,omitempty"`
	// Slot is the number of the upgrade slot that the swap holds.
	Slot int64 `json:"slot,omitempty"`
	// Generation is the Context's at the start, or zero once a failure could be the namespace's doing.
	Generation int64 `json:"generation,omitempty"`
	// GoodAsked is what the tenant had asked for when the last known good revision was taken. A
	// rollback restores it, so that any edit since then counts as still to be done.
	GoodAsked Asked `json:"goodAsked,omitzero"`

	// FirstSoak is true if the revision brings a change that no soak has proved, in a wave without a soak.
	FirstSoak bool `json:"firstSoak,omitempty"`
	// Leaders is set until the new pods hold Leases, where those of the previous revision did.
	Leaders *Leaders `json:"leaders,omitempty"`
	// Probe is the result of the probe, once a run has come to its end.
	Probe *v1alpha1.CheckStatus `json:"probe,omitempty"`
	// Baseline is set if the objects check applies to the attempt. Nobody changes it.
	Baseline *Baseline `json:"baseline,omitempty"`
	// RefusedBefore has what the previous revision was refused. It is nil where that is not known.
	RefusedBefore *ProxyLog `json:"refusedBefore,omitempty"`
	// PullFailingSince is when the startup check first saw that an image cannot be pulled.
	PullFailingSince time.Time `json:"pullFailingSince,omitzero"`
	// Pods has the restart count, by UID, of each pod that the soak began with. Before the soak, it
	// has those that are older than the attempt, where the startup check needs to know.
	Pods map[string]int32 `json:"pods,omitempty"`
	// Evictions counts how often the soak began anew because a kubelet had evicted those pods.
	Evictions int `json:"evictions,omitempty"`
}

// AttemptState says where an attempt stands. One that succeeds, or is rolled back, ends.
type AttemptState string

// The states of an attempt.
const (
	// Starting lasts until the revision is ready for the first time.
	Starting AttemptState = "Starting"
	// Soaking is for a revision that is ready.
	Soaking AttemptState = "Soaking"
	// Unready is for one that was ready and is not now.
	Unready AttemptState = "Unready"
	// Failed is for one that never became ready, and cannot go back for now.
	Failed AttemptState = "Failed"
	// Crashed is for one that failed after it was ready, and cannot go back for now.
	Crashed AttemptState = "Crashed"
)

// NotYetReady reports whether there is an attempt whose revision has never been ready.
func (a *Attempt) NotYetReady() bool { return a != nil && (a.State == Starting || a.State == Failed) }

// HasFailed reports whether there is an attempt that has failed.
func (a *Attempt) HasFailed() bool { return a != nil && (a.State == Failed || a.State == Crashed) }

// InSoak reports whether there is an attempt that has been ready and has not failed.
func (a *Attempt) InSoak() bool { return a != nil && (a.State == Soaking || a.State == Unready) }

// IsRollback reports whether there is an attempt that goes back to the last known good revision.
func (a *Attempt) IsRollback() bool { return a != nil && a.Change.Kind == ChangeRollback }

// Changes lists all that the attempt has yet to prove. a may be nil.
func (a *Attempt) Changes() []Change {
	if a == nil {
		return nil
	}
	return append(slices.Clip(a.Earlier), a.Change)
}

// Include makes a change one of those that the attempt has yet to prove, unless it is already.
func (a *Attempt) Include(change Change) {
	if !HasID(a.Changes(), change.ID) {
		a.Earlier = append(slices.Clip(a.Earlier), change)
	}
}

// SoakTime gives how much of the soak is done.
func (a *Attempt) SoakTime(now time.Time) time.Duration {
	if a.State == Soaking {
		return a.Timer.Elapsed(now)
	}
	return a.SoakedBefore
}

// Asked is a Context's Request and Spec at one time.
type Asked struct {
	Request Request `json:"request,omitzero"`
	Spec    string  `json:"spec,omitempty"`
}

package record

import "slices"

// Outcome is how an attempt has failed. One that succeeds leaves its revision as the last known good one.
type Outcome struct {
	Change
	// With is the settings that a version failed with, or the version that settings failed with.
	// The outcome says nothing about any other pair. If it is empty, it holds for all.
	With string `json:"with,omitempty"`
	// Together has the ids of the other changes that the attempt had yet to prove. Nobody knows which is
	// to blame, so those are tried again without this one. A change of the admin's then gets a try of its own.
	Together []string `json:"together,omitempty"`
	// Spec is the hash of a tenant's edit that failed. Another edit voids the outcome.
	Spec    string `json:"spec,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Blame   Blame  `json:"blame"`
	// Check names the check that has failed, if one has, and FirstSoak is the attempt's.
	// TenantCanCause is true if the tenant could have brought about what the check found, and undone it again.
	TenantCanCause bool   `json:"tenantCanCause,omitempty"`
	Check          string `json:"check,omitempty"`
	FirstSoak      bool   `json:"firstSoak,omitempty"`
	// Migrated marks a failure that was settled while a class without spec.rollout halted nothing.
	Migrated bool `json:"migrated,omitempty"`
	// Cure is set while the blame depends on what the rollback does.
	Cure *Cure `json:"cure,omitempty"`
	// RetryToken is the class's for the change at the time. Another one voids the outcome.
	RetryToken string `json:"retryToken,omitempty"`
	// Retried marks a void outcome that is kept until the next attempt, for the objects in its Cure.
	Retried bool `json:"retried,omitempty"`
}

// Blame says what has caused a failure.
type Blame string

// The blames.
const (
	// BlamePending is for a failure that one namespace cannot settle by itself. It waits for its Cure,
	// for the changes to be tried apart, or else for the same failure in a second namespace.
	BlamePending Blame = "Pending"
	// BlameChange counts against the change.
	BlameChange Blame = "Change"
	// BlameNamespace does not count, and the change is not tried there again until somebody asks.
	BlameNamespace Blame = "Namespace"
	// BlameCluster does not count, and the change is tried again once the fault has passed.
	BlameCluster Blame = "Cluster"
)

// Cure is what a rollback must mend for a failure to count. If it names no objects, query or
// probe, the earlier revision only has to become ready.
type Cure struct {
	// Broken are the objects that failed the objects check, and Tolerated how many would have passed.
	Broken    ObjectStates `json:"broken,omitzero"`
	Tolerated int          `json:"tolerated,omitempty"`
	// Query is the name of the query that failed, if it was one.
	Query string `json:"query,omitempty"`
	// Probe is true if the probe failed.
	Probe bool `json:"probe,omitempty"`
	// Timer counts how long the earlier revision has run again.
	Timer Stopwatch `json:"timer,omitzero"`
	// Then is the blame if the rollback mends it, and Else if not.
	Then Blame `json:"then"`
	Else Blame `json:"else"`
}

// Blocks reports whether the outcome keeps a Context from trying a change together with other.
func (o Outcome) Blocks(id, other string) bool { return o.IsLasting() && o.IsOf(id, other) }

// IsOf reports whether the outcome is that of a change together with other.
func (o Outcome) IsOf(id, other string) bool { return o.ID == id && (o.With == "" || o.With == other) }

// IsLasting is false if the change gets another try without anybody asking.
func (o Outcome) IsLasting() bool {
	return !o.Retried && o.Blame != BlameCluster && (len(o.Together) == 0 || o.By() != Admin)
}

// IsEvidence reports whether the outcome speaks against a change of the admin's, alone or with others like it.
func (o Outcome) IsEvidence() bool {
	return o.By() == Admin && o.IsLasting() && o.Cure == nil && o.Blame != BlameNamespace
}

// AwaitsCheck reports whether a check has yet to show that the rollback has cured what it found.
func (o Outcome) AwaitsCheck() bool {
	if o.Cure == nil || o.Retried {
		return false
	}
	return o.Cure.Probe || o.Cure.Query != "" || len(o.Cure.Broken.Ready)+len(o.Cure.Broken.Unobserved) > 0
}

// AwaitsRoom reports whether another revision has yet to show that the namespace has room for a pod.
func (o Outcome) AwaitsRoom() bool { return o.Cure != nil && !o.Retried && !o.AwaitsCheck() }

// Settled gives the outcome with its Cure decided.
func (o Outcome) Settled(cured bool) Outcome {
	o.Blame = o.Cure.Then
	if !cured {
		o.Blame, o.Together = o.Cure.Else, nil
	}
	o.Cure = nil
	return o
}

// Outcomes are those that a Context remembers, oldest first.
type Outcomes []Outcome

// Of gives the latest outcome of a change, or nil.
func (all Outcomes) Of(id string) *Outcome {
	for i, outcome := range slices.Backward(all) {
		if outcome.ID == id && !outcome.Retried {
			return &all[i]
		}
	}
	return nil
}

// Open gives the latest outcome that has yet to show whether a change is to blame, or nil.
func (all Outcomes) Open(id string) *Outcome {
	for i, outcome := range slices.Backward(all) {
		involved := outcome.ID == id || slices.Contains(outcome.Together, id)
		if involved && !outcome.Retried && (outcome.AwaitsCheck() || len(outcome.Together) > 0) {
			return &all[i]
		}
	}
	return nil
}

// AwaitCheck reports whether any of them does.
func (all Outcomes) AwaitCheck() bool { return slices.ContainsFunc(all, Outcome.AwaitsCheck) }

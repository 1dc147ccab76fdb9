package record

// Failure is something that a Context does not try again until somebody asks.
type Failure struct {
	// Subject is the version or the settings that the class brought, or the attempt's Edit, or else
	// the whole revision's id.
	Subject string `json:"subject"`
	// With is the settings that a version failed with, or the version that settings failed with.
	// The failure says nothing about any other pair. If it is empty, it holds for all.
	With string `json:"with,omitempty"`
	// Spec is the hash of a tenant's edit that failed. Another edit voids the failure.
	Spec    string `json:"spec,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`

	// Counts is true if the failure speaks against the subject.
	Counts bool `json:"counts,omitempty"`
	// Doubtful is true if the tenant's values or pin may have had a part in it.
	Doubtful bool `json:"doubtful,omitempty"`
	// NeverPlaced is true if a pod was not admitted or scheduled, for which the namespace may be to
	// blame. Such a failure counts only once the rollback has shown that the old revision still runs.
	NeverPlaced bool `json:"neverPlaced,omitempty"`

	// RetryToken is the class's for the subject at the time. Another one voids the failure.
	RetryToken string `json:"retryToken,omitempty"`
}

// Blocks reports whether the failure keeps a Context from trying subject together with other.
func (f Failure) Blocks(subject, other string) bool {
	return f.Subject == subject && (f.With == "" || f.With == other)
}

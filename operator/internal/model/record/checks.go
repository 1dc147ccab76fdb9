package record

// Baseline is how a namespace's managed objects stood before a swap. Each object is a hash.
type Baseline struct {
	ObjectStates
	// SampleUpTo is set where there were too many objects to store. The check then looks only at
	// those whose id is at most this.
	SampleUpTo uint64 `json:"sampleUpTo,omitempty"`
	// Problem says why the objects could not be read.
	Problem string `json:"problem,omitempty"`
}

// ObjectStates names objects by their hashes, in ascending order.
type ObjectStates struct {
	// Ready has the fingerprints of objects that were ready. A fingerprint changes with the spec.
	Ready []uint64 `json:"ready,omitempty"`
	// Unobserved has the ids of objects with an edit that the controller had not observed.
	Unobserved []uint64 `json:"unobserved,omitempty"`
}

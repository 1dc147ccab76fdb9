package record

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Baseline is how a namespace's managed objects stood before a swap. Each object is a hash.
type Baseline struct {
	ObjectStates
	// Failing has the fingerprints of the objects that were not ready. It is nil if nobody noted them.
	Failing []uint64 `json:"failing,omitzero"`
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

// Evidence is what a Context's last soak has shown.
type Evidence struct {
	// Of has the ids of the version, the settings and the scoped changes that were soaked.
	Of []string `json:"of"`
	// Exercised is true if a probe has passed, or a managed object was there to show a fault.
	Exercised bool `json:"exercised,omitempty"`
	// Doubt says why the soak has proved nothing, if that is so.
	Doubt string `json:"doubt,omitempty"`
}

// About gives the evidence if it concerns a change, and else nil. e may be nil.
func (e *Evidence) About(id string) *Evidence {
	if e == nil || !slices.Contains(e.Of, id) {
		return nil
	}
	return e
}

// Leaders says which of a revision's workloads have a pod that holds a Lease.
type Leaders struct {
	// Workloads are their names. If there are none, any of the revision's will do.
	Workloads []string `json:"workloads,omitempty"`
	// AnyHolder is true if a released Lease did not show how its holder names itself.
	AnyHolder bool `json:"anyHolder,omitempty"`
	// LeaseDuration is how long a new pod may have to wait for the old one's Lease.
	LeaseDuration time.Duration `json:"leaseDuration,omitempty"`
	// Revisions has the ids of those that were seen to lead.
	Revisions []string `json:"revisions,omitempty"`
}

// Probe is one run of a class's probe. It is saved before any object is created, and stays until all are gone.
type Probe struct {
	// Name is the value of ${PROBE}. In a rebuilt record it is what the names of all runs begin with.
	Name string `json:"name"`
	// Kinds are those of its objects, in the order of their creation.
	Kinds []metav1.TypeMeta `json:"kinds"`
	// For is a hash of the revision and of the probe, so that a run counts for no other.
	For string `json:"for,omitempty"`
	// Created is when the last of the objects was created, and Deleted when their deletion began.
	Created time.Time `json:"created,omitzero"`
	Deleted time.Time `json:"deleted,omitzero"`
	// Contents has a hash of each object as it was created, without its metadata and status.
	Contents []uint64 `json:"contents,omitempty"`
	// Disturbed names an object that somebody has deleted, suspended or edited at any time since.
	Disturbed string `json:"disturbed,omitempty"`
}

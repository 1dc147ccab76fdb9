package state

import (
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// ContextRecords are the records of all Contexts.
type ContextRecords struct{ *store.Records[record.Context] }

// RevisionsInUse gives one revision for each pair of package and settings that a Context of the
// class runs or may go back to.
func (r ContextRecords) RevisionsInUse(class string) (revisions []record.Revision) {
	type parts struct{ version, digest, settings string }
	seen := map[parts]bool{}
	for _, stored := range r.Group(class) {
		if stored.Value == nil {
			continue
		}
		for _, revision := range stored.Value.Revisions() {
			if key := (parts{revision.Version, revision.Digest, revision.Settings}); !seen[key] {
				seen[key] = true
				revisions = append(revisions, revision)
			}
		}
	}
	return revisions
}

// MarkerRecords are the records markers.<namespace>, which belong to no one class.
type MarkerRecords struct{ *store.Records[record.Markers] }

// InNamespace gives a namespace's record.
func (r MarkerRecords) InNamespace(namespace string) store.Stored[record.Markers] {
	return r.Load(inventory.Owner{Class: namespace})
}

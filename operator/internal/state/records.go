package state

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// ContextRecords are the records of all Contexts.
type ContextRecords struct{ *store.Records[record.Context] }

// RevisionsInUse gives one revision for each pair of package and settings that a Context of the
// class runs or may go back to.
func (r ContextRecords) RevisionsInUse(class string) (revisions []record.Revision) {
	type parts struct {
		version, digest, settings string
		ownRoles                  bool
	}
	seen := map[parts]bool{}
	for _, stored := range r.Group(class) {
		if stored.Value == nil {
			continue
		}
		for _, revision := range stored.Value.Revisions() {
			key := parts{revision.Version, revision.Digest, revision.Settings, revision.OwnRoles}
			if !seen[key] {
				seen[key] = true
				revisions = append(revisions, revision)
			}
		}
	}
	return revisions
}

// AnyRebinding reports whether the record of a Context of the class does not tell which roles its copy is bound to.
func (r ContextRecords) AnyRebinding(class string) bool {
	return slices.ContainsFunc(r.Group(class), func(stored *store.Stored[record.Context]) bool {
		return stored.Value == nil || stored.Value.Rebinding()
	})
}

// MarkerRecords are the records markers.<namespace>, which belong to no one class.
type MarkerRecords struct{ *store.Records[record.Markers] }

// InNamespace gives a namespace's record.
func (r MarkerRecords) InNamespace(namespace string) store.Stored[record.Markers] {
	return r.Load(inventory.Owner{Class: namespace})
}

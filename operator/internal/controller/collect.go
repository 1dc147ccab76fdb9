package controller

import (
	"context"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// collect deletes a class's blobs that are neither listed in keep nor part of a Context's revisions.
func (o *operator) collect(ctx context.Context, blobs *store.Blobs, class string, keep []string) error {
	unused := slices.DeleteFunc(blobs.IDs(class), func(id string) bool { return slices.Contains(keep, id) })
	if len(unused) == 0 {
		return nil // the usual case, which spares a look at every record
	}
	for _, revision := range o.revisionsInUse(class) {
		unused = slices.DeleteFunc(unused, func(id string) bool { return id == revision.Digest || id == revision.Settings })
	}
	for _, id := range unused {
		if err := blobs.Delete(ctx, class, id); err != nil {
			return err
		}
		o.library.drop(class, id)
	}
	return nil
}

func (o *operator) collectPackages(ctx context.Context, class string, catalogs ...record.Catalog) error {
	var keep []string
	for _, catalog := range catalogs {
		for _, pkg := range catalog.Packages {
			keep = append(keep, pkg.Digest)
		}
	}
	return o.collect(ctx, o.packages, class, keep)
}

// collectAfterClass deletes the blobs of a class that has been taken down. A class that merely
// vanished has left its record, and keeps them in case it is restored.
func (o *operator) collectAfterClass(ctx context.Context, class string) error {
	if o.classRecords.Load(inventory.Owner{Class: class}).Value != nil {
		return nil
	}
	if err := o.collect(ctx, o.packages, class, nil); err != nil {
		return err
	}
	return o.collect(ctx, o.settings, class, nil)
}

// revisionsInUse gives one revision for each pair of package and settings that a Context of the
// class runs or may go back to.
func (o *operator) revisionsInUse(class string) (revisions []record.Revision) {
	type parts struct{ version, digest, settings string }
	seen := map[parts]bool{}
	for _, stored := range o.contextRecords.Group(class) {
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

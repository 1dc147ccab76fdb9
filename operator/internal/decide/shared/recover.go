package shared

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// noticeLoss starts an empty record from the version that the class's status or its Contexts show,
// so that the shared objects neither go down a version nor run their Jobs again.
func (p *planner) noticeLoss() Action {
	if p.State.Head != "" {
		return nil
	}
	var newestInUse string
	for _, revision := range p.InUse {
		if channel.Compare(revision.Version, newestInUse) > 0 {
			newestInUse = revision.Version
		}
	}
	version := slices.MaxFunc([]string{p.Class.Status.SharedVersion, newestInUse}, channel.Compare)
	if version == "" {
		return nil
	}
	state := p.State
	state.Lost = true
	state.Head = version
	state.From = record.Subjects{Version: version}
	// A version that no Context has taken may have been on trial.
	state.Good = record.Subjects{Version: cmp.Or(newestInUse, version)}
	return SetState{state}
}

// recordFound puts the objects of a lost record into the new one, so that each is kept for the
// versions that have it and pruned afterwards. Anybody can forge Stagger's marks in a namespace of
// their own, so only the namespaces that the package uses count.
func (p *planner) recordFound(versions []Version) Action {
	if !p.State.Lost {
		return nil
	}
	if p.Facts.Found == nil {
		return Search{}
	}
	trusted := map[string]bool{"": true}
	for _, version := range versions {
		trusted[version.Namespace] = true
		for _, object := range version.Objects {
			trusted[object.GetNamespace()] = true
		}
	}
	found := slices.DeleteFunc(p.unrecorded(), func(object inventory.Object) bool { return !trusted[object.Namespace] })
	if len(found) == 0 {
		return nil
	}
	state := p.State
	state.Objects = slices.Concat(state.Objects, found)
	return SetState{state}
}

func (p *planner) unrecorded() (objects []inventory.Object) {
	for _, live := range *p.Facts.Found {
		if inventory.Index(p.State.Objects, live.Key()) < 0 {
			objects = append(objects, inventory.Object{Ref: live.Ref, Applied: true, Fingerprint: live.Fingerprint})
		}
	}
	return objects
}

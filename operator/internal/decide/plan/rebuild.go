package plan

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// strays gives entries for the objects that Stagger wrote for a Context whose record is gone. It
// looks only where no other tenant can have put a look-alike. Without the class that is not known,
// and the entries then serve only to stop the workloads.
func (p *planner) strays() (objects []inventory.Object) {
	if p.Record != nil {
		return nil
	}
	for key, live := range p.Live {
		trusted := p.Class == nil || live.Namespace == p.ControllerNamespace || live.Namespace == ""
		if !trusted || !live.Managed || live.Terminating || key.GroupKind == inventory.ReplicaSet || live.HoldsData() {
			continue
		}
		object := inventory.Object{Ref: live.Ref, Applied: true, Finalizers: []string{v1alpha1.DrainFinalizer}}
		if live.IsWorkload() {
			object.Workload = &inventory.Workload{Replicas: max(1, live.Scale.Replicas), Selector: live.Scale.Selector}
		}
		objects = append(objects, object)
	}
	slices.SortFunc(objects, func(a, b inventory.Object) int { return cmp.Compare(a.String(), b.String()) })
	return objects
}

func (p *planner) hasStrayWorkloads() bool {
	return slices.ContainsFunc(p.strays(), func(object inventory.Object) bool { return object.Workload != nil })
}

// rebuildRecord starts a record from the cluster, so that a lost one restarts no controller and
// moves none to another version.
func (p *planner) rebuildRecord() Action {
	if p.Record != nil || p.Class == nil || len(p.workloads) == 0 {
		return nil
	}
	version := p.workloads[0].live.Version
	return Save{Record: &record.Context{
		Revision: record.Revision{Version: version}, ReadyVersion: version, Objects: p.strays(),
		Request: p.choice.request, Spec: p.choice.spec,
	}}
}

// rebuilt reports whether the record still lacks a revision that can be rendered.
func (p *planner) rebuilt() bool { return p.Record != nil && p.Record.Revision.Digest == "" }

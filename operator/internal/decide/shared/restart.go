package shared

import (
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file restarts a shared workload whose pods read a ConfigMap or Secret that has changed. A
// process commonly reads its configuration only when it starts.

// staleWorkloads gives those of the version whose pods were started with other content than it has.
func (p *planner) staleWorkloads(plan plan) (stale []inventory.Object) {
	for _, entry := range plan.wanted[:len(plan.from.Objects)] {
		known, _ := p.recorded(entry.Ref)
		if known.Applied && entry.Workload.ReadsOtherSharedContent(known.Workload) && p.Live[entry.Key()] != nil {
			stale = append(stale, entry)
		}
	}
	return stale
}

// keepSharedHash leaves in a write's entry what the pods have read, unless the write replaces them.
func keepSharedHash(entry *inventory.Object, known inventory.Object) {
	if entry.Workload.ReadsOtherSharedContent(known.Workload) && entry.Workload.PodHash == known.Workload.PodHash {
		workload := *entry.Workload
		workload.SharedHash = known.Workload.SharedHash
		entry.Workload = &workload
	}
}

// withSharedHashes gives the objects with what the wanted workloads read.
func withSharedHashes(objects []inventory.Object, wanted ...inventory.Object) []inventory.Object {
	objects = record.CloneObjects(objects)
	for _, entry := range wanted {
		if i := inventory.Index(objects, entry.Key()); i >= 0 && entry.Workload != nil && objects[i].Workload != nil {
			objects[i].Workload.SharedHash = entry.Workload.SharedHash
		}
	}
	return objects
}

// NoteRestarted records that Restart was carried out.
func (o *Observed) NoteRestarted(workload inventory.Object, live *inventory.Live) {
	o.State.Objects, o.Live[workload.Key()] = withSharedHashes(o.State.Objects, workload), live
}

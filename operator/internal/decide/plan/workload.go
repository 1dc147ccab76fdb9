package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// workload is a recorded Deployment or StatefulSet. live is nil if it is not known to exist.
type workload struct {
	inventory.Object
	live *inventory.Live
}

func (w workload) atZero() bool { return w.live == nil || w.live.Scale.Replicas == 0 }

func (p *planner) findWorkloads() (workloads []workload) {
	objects := p.unrecorded
	if p.Record != nil {
		objects = slices.Concat(p.Record.Objects, objects)
	}
	for _, object := range objects {
		if object.Workload == nil {
			continue
		}
		live := p.live(object.Key())
		foreign := live != nil && !p.ownership.Covers(object, live)
		if live == nil && object.Refused != nil && !object.Applied {
			foreign = object.Refused.Reason == v1alpha1.ReasonConflict
		}
		if !foreign {
			workloads = append(workloads, workload{object, live})
		}
	}
	return workloads
}

// wantsPods is false for a revision that asks for no replicas at all, and so can prove nothing.
func (p *planner) wantsPods() bool {
	return slices.ContainsFunc(p.workloads, func(w workload) bool { return !w.Prune && w.Workload.Replicas > 0 })
}

func (p *planner) restartPending() bool {
	return slices.ContainsFunc(p.workloads, func(w workload) bool { return w.Workload.Restart })
}

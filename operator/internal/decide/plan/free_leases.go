package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// freeLeases spares the next pod the wait for the Leases of one that has ended. It does not wait until a
// next pod is due, because the old one's end is not stored, and the operator may restart during a pause.
func (p *planner) freeLeases(findings) findings {
	var free action.FreeLeases
	for _, pod := range p.Ended {
		sameNamespace := free.Pods == nil || free.Namespace == pod.Workload.Namespace
		if p.hasStopped(pod.Workload) && sameNamespace && !slices.Contains(p.Facts.Freed, pod) {
			free.Namespace, free.Pods = pod.Workload.Namespace, append(free.Pods, pod)
		}
	}
	if free.Pods == nil {
		return findings{}
	}
	return do(free)
}

// hasStopped is false while a workload may have another pod, which in a StatefulSet has the old one's name.
func (p *planner) hasStopped(workload inventory.Key) bool {
	atZero := func(w inventory.Workload) bool { return w.Key() == workload && w.AtZero() }
	return slices.ContainsFunc(p.Workloads, atZero) &&
		!slices.ContainsFunc(p.Pods, func(pod inventory.Pod) bool { return pod.Workload == workload })
}

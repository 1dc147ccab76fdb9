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
		if sameNamespace && p.hasNoSuccessor(pod) {
			free.Namespace, free.Pods = pod.Workload.Namespace, append(free.Pods, pod)
		}
	}
	if free.Pods == nil {
		return findings{}
	}
	return do(free)
}

// hasNoSuccessor keeps a StatefulSet's next pod, which has the old one's name, from losing its own Lease.
func (p *planner) hasNoSuccessor(ended inventory.EndedPod) bool {
	atZero := func(w inventory.Workload) bool { return w.Key() == ended.Workload && w.AtZero() }
	return slices.ContainsFunc(p.Workloads, atZero) &&
		!slices.ContainsFunc(p.Pods, func(pod inventory.Pod) bool { return pod.Name == ended.Name })
}

package situation

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

func (s *Situation) findWorkloads() (workloads []inventory.Workload) {
	objects := s.Unrecorded
	if s.Record != nil {
		objects = slices.Concat(s.Record.Objects, objects)
	}
	for _, object := range objects {
		if object.Workload == nil {
			continue
		}
		live := s.LiveOf(object.Key())
		foreign := live != nil && !s.Ownership.Covers(object, live)
		if live == nil && object.Refused != nil && !object.Applied {
			foreign = object.Refused.Reason == v1alpha1.ReasonConflict
		}
		if !foreign {
			workloads = append(workloads, inventory.Workload{Object: object, Live: live})
		}
	}
	return workloads
}

// WantsPods is false for a revision that asks for no replicas at all, and so can prove nothing.
func (s *Situation) WantsPods() bool {
	return slices.ContainsFunc(s.Workloads, func(w inventory.Workload) bool {
		return !w.Prune && w.Workload.Replicas > 0
	})
}

// RestartPending reports whether the pods must end before a workload is applied.
func (s *Situation) RestartPending() bool {
	return slices.ContainsFunc(s.Workloads, func(w inventory.Workload) bool { return w.Workload.Restart })
}

// findUnrecorded gives entries for the objects that Stagger wrote for the Context and that its record
// lacks, because it is lost or older than they are. It looks only where no other tenant can have put
// a look-alike. Without the class that is not known, and the entries then serve only to stop workloads.
func (s *Situation) findUnrecorded() (objects []inventory.Object) {
	for key, live := range s.Live {
		// A record may let go of other objects that stay in the cluster, but never of a workload.
		if !live.Managed || live.LeftOver || key.GroupKind == inventory.ReplicaSet || live.HoldsData() ||
			(s.Record != nil && (live.Scale == nil || inventory.Index(s.Record.Objects, key) >= 0)) {
			continue
		}
		own := live.Namespace == s.ControllerNamespace || live.Namespace == s.Context.Namespace || live.Namespace == ""
		if (!own && (s.Class != nil || s.Record != nil)) || (live.Terminating && live.IsWorkload()) {
			continue
		}
		object := inventory.Object{Ref: live.Ref, Applied: true, Finalizers: []string{v1alpha1.DrainFinalizer}}
		if live.IsWorkload() {
			object.Workload = &inventory.WorkloadSpec{
				Replicas: max(1, live.Scale.Replicas),
				Selector: live.Scale.Selector,
			}
		}
		objects = append(objects, object)
	}
	slices.SortFunc(objects, func(a, b inventory.Object) int { return cmp.Compare(a.String(), b.String()) })
	return objects
}

// PodsOf picks, in the order of their names, the pods that descend from the workloads.
func PodsOf(pods []inventory.Pod, workloads []inventory.Workload) (own []inventory.Pod) {
	for _, pod := range pods {
		if slices.ContainsFunc(workloads, func(w inventory.Workload) bool { return w.Key() == pod.Workload }) {
			own = append(own, pod)
		}
	}
	slices.SortFunc(own, func(a, b inventory.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return own
}

// LeftAtZero reports whether somebody who may set a workload's replicas has scaled it to zero. A
// start after a stop, and a revision that has never been ready, get their pods all the same.
func (s *Situation) LeftAtZero(w inventory.Workload) bool {
	return w.Live != nil && w.AtZero() && w.Live.Scale.ScaledBy != "" &&
		(w.Workload.ScalesToZero || s.ReplicasIgnored(w)) &&
		!w.Workload.Restart && !s.WasStopped() && !s.Attempt().NotYetReady()
}

// ReplicasIgnored reports whether an ignore rule leaves a workload's replicas to others.
func (s *Situation) ReplicasIgnored(w inventory.Workload) bool {
	return slices.Contains(s.FreeReplicas, w.Key())
}

package situation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// ReplicaSetsOf picks the ReplicaSets that belong to the workloads.
func ReplicaSetsOf(sets []*inventory.Live, workloads []inventory.Workload) []*inventory.Live {
	return slices.DeleteFunc(slices.Clone(sets), func(set *inventory.Live) bool {
		parent := inventory.Key{GroupKind: inventory.Deployment, Namespace: set.Namespace, Name: set.Scale.Parent}
		return !slices.ContainsFunc(workloads, func(w inventory.Workload) bool { return w.Key() == parent })
	})
}

// CachedPods is what the watches show, in the form of a live read.
func (s *Situation) CachedPods() action.PodList {
	list := action.PodList{Pods: s.Pods}
	for key, live := range s.Live {
		if key.GroupKind == inventory.ReplicaSet {
			list.ReplicaSets = append(list.ReplicaSets, live)
		}
	}
	slices.SortFunc(list.ReplicaSets, func(a, b *inventory.Live) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// LeftBehind picks the pods that their StatefulSet will not delete: it takes its pods down in
// order, and waits for ever for one that is not ready.
func LeftBehind(pods []inventory.Pod) (left []inventory.Pod) {
	for _, pod := range pods {
		if pod.Workload.GroupKind != inventory.StatefulSet || pod.Ending() {
			continue
		}
		if pod.Orphan || !pod.Ready {
			left = append(left, pod)
		}
	}
	return left
}

// LeavingPods gives the pods that are ending, or whose node does not answer. Either may never go.
func (s *Situation) LeavingPods() []inventory.Pod {
	return slices.DeleteFunc(PodsOf(s.Pods, s.Workloads), func(pod inventory.Pod) bool {
		return !pod.Ending() && !pod.NodeLost
	})
}

// IsOverdue reports whether a pod should have ended by now, or cannot because its node does not answer.
func (s *Situation) IsOverdue(pod inventory.Pod) bool {
	return pod.NodeLost || (pod.Ending() && !s.Now.Before(pod.EndsBy.Add(overdueAfter)))
}

// overdueAfter is how long past its grace period a pod may take before its node is in doubt.
const overdueAfter = 15 * time.Second

// DescribeEnding says which pods are still there. It also gives the time at which its words change, or zero.
func (s *Situation) DescribeEnding(pods []inventory.Pod) (message string, changesAt time.Time) {
	pod := pods[0]
	message = fmt.Sprintf("waiting for pod %s/%s", pod.Workload.Namespace, pod.Name)
	if pod.Node != "" {
		message += " on node " + pod.Node
	}
	if len(pods) > 1 {
		message += fmt.Sprintf(" and %d more", len(pods)-1)
	}
	message += " to end"
	const cure = ". Stagger forces no pod: once the node is known to be off, delete the Node or the pod"
	switch {
	case pod.Ending() && s.IsOverdue(pod):
		message += "; it is past its grace period, so its node may be lost or a finalizer may hold it" + cure
	case pod.Ending():
		changesAt = pod.EndsBy.Add(overdueAfter)
	case pod.NodeLost:
		message += "; its node does not answer" + cure
	}
	return message, changesAt
}

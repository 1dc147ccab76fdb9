package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// pollInterval is for the short waits on things that no watch shows: unlabelled pods of an adopted
// workload, and a cache that lags behind a live read.
const pollInterval = time.Second

func replicaSetsOf(sets []*inventory.Live, workloads []situation.Workload) []*inventory.Live {
	return slices.DeleteFunc(slices.Clone(sets), func(set *inventory.Live) bool {
		parent := inventory.Key{GroupKind: inventory.Deployment, Namespace: set.Namespace, Name: set.Scale.Parent}
		return !slices.ContainsFunc(workloads, func(w situation.Workload) bool { return w.Key() == parent })
	})
}

func (p *planner) cachedPods() action.PodList {
	list := action.PodList{Pods: p.Pods}
	for key, live := range p.Live {
		if key.GroupKind == inventory.ReplicaSet {
			list.ReplicaSets = append(list.ReplicaSets, live)
		}
	}
	slices.SortFunc(list.ReplicaSets, func(a, b *inventory.Live) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// leftBehind picks the pods that their StatefulSet will not delete: it takes its pods down in
// order, and waits for ever for one that is not ready.
func leftBehind(pods []inventory.Pod) (left []inventory.Pod) {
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

// overdueAfter is how long past its grace period a pod may take before its node is in doubt.
const overdueAfter = 15 * time.Second

// awaitNoPods takes workloads that are at zero to the point where a live read has shown that they
// have no pod and cannot make one. Until then it gives an action, or an activity with the reason.
func (p *planner) awaitNoPods(workloads []situation.Workload, reason string) (_ findings, gone bool) {
	for _, w := range workloads {
		if w.Live != nil && !w.Live.Scale.Observed {
			found := findings{activity: conditions.Waiting(reason, fmt.Sprintf("waiting for Kubernetes to scale %s to zero", w.Ref))}
			if p.Live[w.Key()] == nil {
				found.wake = p.Now.Add(pollInterval)
			}
			return found, false
		}
	}
	if found, gone := p.clearPods(p.cachedPods(), workloads, reason); !gone {
		return found, false
	}
	if p.Facts.Pods == nil {
		read := action.ReadPods{}
		for _, w := range p.Workloads {
			read.Workloads = append(read.Workloads, action.Workload(w))
		}
		return do(read), false
	}
	if found, gone := p.clearPods(*p.Facts.Pods, workloads, reason); !gone {
		return found.and(wakeAt(p.Now.Add(pollInterval))), false
	}
	return findings{}, true
}

// clearPods deals with what one view shows of the workloads' pods.
func (p *planner) clearPods(view action.PodList, workloads []situation.Workload, reason string) (_ findings, gone bool) {
	pods := situation.PodsOf(view.Pods, workloads)
	sets := slices.DeleteFunc(replicaSetsOf(view.ReplicaSets, workloads), func(set *inventory.Live) bool { return set.Scale.Idle() })
	if len(pods) == 0 && len(sets) == 0 {
		return findings{}, true
	}
	// A workload without labels is in no cache, yet its pods are there.
	for _, w := range workloads {
		if _, looked := p.Facts.Found[w.Key()]; w.Live == nil && !looked {
			return do(action.Lookup{Ref: w.Ref}), false
		}
	}
	for _, set := range sets {
		if set.Scale.Orphan && set.Scale.Replicas > 0 {
			return do(action.Scale{Workload: set}), false
		}
	}
	if left := leftBehind(pods); len(left) > 0 && !p.Facts.DeletedPods {
		return do(action.DeletePods{Pods: left}), false
	}
	if len(pods) == 0 {
		return findings{activity: conditions.Waiting(reason, fmt.Sprintf("waiting for Kubernetes to scale %s to zero", sets[0].Ref))}, false
	}
	message, changesAt := p.describeEnding(pods)
	return findings{activity: conditions.Waiting(reason, message), wake: changesAt}, false
}

// describeEnding also gives the time at which its words change, or zero.
func (p *planner) describeEnding(pods []inventory.Pod) (message string, changesAt time.Time) {
	pod := pods[0]
	message = fmt.Sprintf("waiting for pod %s/%s", pod.Workload.Namespace, pod.Name)
	if pod.Node != "" {
		message += " on node " + pod.Node
	}
	if len(pods) > 1 {
		message += fmt.Sprintf(" and %d more", len(pods)-1)
	}
	message += " to end"
	if overdue := pod.EndsBy.Add(overdueAfter); pod.Ending() && p.Now.Before(overdue) {
		return message, overdue
	} else if pod.Ending() {
		message += "; it is past its grace period, so its node may be lost or a finalizer may hold it. Stagger forces no pod: once the node is known to be off, delete the Node or the pod"
	}
	return message, time.Time{}
}

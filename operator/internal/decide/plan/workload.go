package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// workload is a recorded Deployment or StatefulSet. live is nil if it is not known to exist.
type workload struct {
	inventory.Object
	live *inventory.Live
}

func (w workload) atZero() bool { return w.live == nil || w.live.Scale.Replicas == 0 }

// pollInterval is for the short waits on things that no watch shows: unlabelled pods of an adopted
// workload, and a cache that lags behind a live read.
const pollInterval = time.Second

func (p *planner) findWorkloads() (workloads []workload) {
	objects := p.strays()
	if p.Record != nil {
		objects = p.Record.Objects
	}
	for _, object := range objects {
		if object.Workload == nil {
			continue
		}
		live := p.live(object.Key())
		foreign := live != nil && !p.claim.Covers(object, live)
		if live == nil && object.Refused != nil && !object.Applied {
			foreign = object.Refused.Reason == v1alpha1.ReasonConflict
		}
		if !foreign {
			workloads = append(workloads, workload{object, live})
		}
	}
	return workloads
}

// podsOf picks, in the order of their names, the pods that descend from the workloads.
func podsOf(pods []inventory.Pod, workloads []workload) (own []inventory.Pod) {
	for _, pod := range pods {
		if slices.ContainsFunc(workloads, func(w workload) bool { return w.Key() == pod.Workload }) {
			own = append(own, pod)
		}
	}
	slices.SortFunc(own, func(a, b inventory.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return own
}

func replicaSetsOf(sets []*inventory.Live, workloads []workload) []*inventory.Live {
	return slices.DeleteFunc(slices.Clone(sets), func(set *inventory.Live) bool {
		parent := inventory.Key{GroupKind: inventory.Deployment, Namespace: set.Namespace, Name: set.Scale.Parent}
		return !slices.ContainsFunc(workloads, func(w workload) bool { return w.Key() == parent })
	})
}

func (p *planner) cachedPods() PodList {
	list := PodList{Pods: p.Pods}
	for key, live := range p.Live {
		if key.GroupKind == inventory.ReplicaSet {
			list.ReplicaSets = append(list.ReplicaSets, live)
		}
	}
	slices.SortFunc(list.ReplicaSets, func(a, b *inventory.Live) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// awaitNoPods takes workloads that are at zero to the point where a live read has shown that they
// have no pod and cannot make one. It gives an action, or what it waits for, or neither once there.
func (p *planner) awaitNoPods(workloads []workload) (Action, string) {
	for _, w := range workloads {
		if w.live != nil && !w.live.Scale.Observed {
			if p.Live[w.Key()] == nil {
				p.wakeAt(p.now.Add(pollInterval))
			}
			return nil, fmt.Sprintf("waiting for Kubernetes to scale %s to zero", w.Ref)
		}
	}
	if action, wait := p.clearPods(p.cachedPods(), workloads); action != nil || wait != "" {
		return action, wait
	}
	if p.Facts.Pods == nil {
		read := ReadPods{}
		for _, w := range p.workloads {
			read.Workloads = append(read.Workloads, w.Object)
		}
		return read, ""
	}
	action, wait := p.clearPods(*p.Facts.Pods, workloads)
	if wait != "" {
		p.wakeAt(p.now.Add(pollInterval))
	}
	return action, wait
}

// clearPods deals with what one view shows of the workloads' pods.
func (p *planner) clearPods(view PodList, workloads []workload) (Action, string) {
	pods := podsOf(view.Pods, workloads)
	sets := slices.DeleteFunc(replicaSetsOf(view.ReplicaSets, workloads), func(set *inventory.Live) bool {
		return set.Scale.Replicas == 0 && set.Scale.Observed
	})
	if len(pods) == 0 && len(sets) == 0 {
		return nil, ""
	}
	// A workload without labels is in no cache, yet its pods are there.
	for _, w := range workloads {
		if _, looked := p.Facts.Found[w.Key()]; w.live == nil && !looked {
			return Lookup{Ref: w.Ref}, ""
		}
	}
	for _, set := range sets {
		if set.Scale.Orphan && set.Scale.Replicas > 0 {
			return Scale{Workload: set}, ""
		}
	}
	if left := leftBehind(pods); len(left) > 0 && !p.Facts.DeletedPods {
		return DeletePods{Pods: left}, ""
	}
	if len(pods) == 0 {
		return nil, fmt.Sprintf("waiting for Kubernetes to scale %s to zero", sets[0].Ref)
	}
	return nil, p.describeEnding(pods)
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

func (p *planner) describeEnding(pods []inventory.Pod) string {
	pod := pods[0]
	var message strings.Builder
	fmt.Fprintf(&message, "waiting for pod %s/%s", pod.Workload.Namespace, pod.Name)
	if pod.Node != "" {
		fmt.Fprintf(&message, " on node %s", pod.Node)
	}
	if len(pods) > 1 {
		fmt.Fprintf(&message, " and %d more", len(pods)-1)
	}
	message.WriteString(" to end")
	if overdue := pod.EndsBy.Add(overdueAfter); pod.Ending() && p.now.Before(overdue) {
		p.wakeAt(overdue)
	} else if pod.Ending() {
		message.WriteString("; it is past its grace period, so its node may be lost or a finalizer may hold it. Stagger forces no pod: once the node is known to be off, delete the Node or the pod")
	}
	return message.String()
}

// scaleDown gives the action that scales the next of the workloads to zero. The event goes with the last.
func (p *planner) scaleDown(event *Event) (Scale, bool) {
	running := slices.DeleteFunc(slices.Clone(p.workloads), workload.atZero)
	if len(running) == 0 {
		return Scale{}, false
	}
	if len(running) > 1 {
		event = nil
	}
	return Scale{Workload: running[0].live, Event: event}, true
}

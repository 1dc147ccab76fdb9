package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const leaderName = "leader"

// Leases are those of the namespaces that a Context's workloads run in. Problem says why they cannot be listed.
type Leases struct {
	Items   []inventory.Lease
	Problem string
}

// holds asks for a renewal by this very run of the pod, because a StatefulSet's pods share their name.
func holds(pod inventory.Pod, l inventory.Lease, anyHolder bool) bool {
	started := pod.LastStart
	if pod.Workload.GroupKind == inventory.StatefulSet {
		started = started.Add(time.Second) // a start time is rounded down, and the old pod may have been there then
	}
	return l.Namespace == pod.Workload.Namespace && !pod.LastStart.IsZero() && !l.Renewed.Before(started) &&
		((anyHolder && l.Holder != "") || l.Names(pod))
}

// FindLeaders says which of the pods hold a Lease, and gives nil if none does.
func FindLeaders(leases Leases, pods []inventory.Pod) *record.Leaders {
	var found record.Leaders
	for _, lease := range leases.Items {
		for _, pod := range pods {
			if holds(pod, lease, false) {
				found.Workloads = append(found.Workloads, pod.Workload.Name)
				found.LeaseDuration = max(found.LeaseDuration, lease.Duration)
			}
		}
	}
	if len(found.Workloads) == 0 {
		return nil
	}
	slices.Sort(found.Workloads)
	found.Workloads = slices.Compact(found.Workloads)
	return &found
}

// FindEarlierLeaders is for a revision none of whose pods holds a Lease at present, as during a stop or just
// after a drain. It looks for one that was renewed since a time at which the revision ran. A Lease that its
// holder has released names nobody, so it counts only if the workloads are alone in their namespace.
func FindEarlierLeaders(leases Leases, workloads []inventory.Workload, since time.Time, alone bool) *record.Leaders {
	for _, lease := range leases.Items {
		holder := cmp.Or(lease.Holder, lease.FreedFrom)
		named := slices.ContainsFunc(workloads, func(w inventory.Workload) bool {
			return w.Namespace == lease.Namespace && strings.HasPrefix(holder, w.Name+"-")
		})
		if (named || (alone && lease.Holder == "")) && !since.IsZero() && !lease.Renewed.Before(since) {
			return &record.Leaders{AnyHolder: !named, LeaseDuration: lease.Duration}
		}
	}
	return nil
}

// Leader judges the ready pods of a revision whose predecessor had leaders. It never fails by itself,
// because the pods have until the progress deadline.
func Leader(before record.Leaders, leases Leases, pods []inventory.Pod) Result {
	if leases.Problem != "" {
		return result(leaderName, v1alpha1.CheckInconclusive, "the Leases cannot be listed: "+leases.Problem)
	}
	leads := func(pod inventory.Pod) bool {
		return slices.ContainsFunc(leases.Items, func(lease inventory.Lease) bool {
			return holds(pod, lease, before.AnyHolder)
		})
	}
	// All pods together stand in for a workload that is not known, or that the revision no longer has.
	groups := [][]inventory.Pod{pods}
	for _, name := range before.Workloads {
		groups = append(groups, slices.DeleteFunc(slices.Clone(pods), func(pod inventory.Pod) bool {
			return pod.Workload.Name != name
		}))
	}
	for _, group := range groups {
		if len(group) > 0 && !slices.ContainsFunc(group, leads) {
			return result(leaderName, v1alpha1.CheckWaiting, fmt.Sprintf(
				"pod %s/%s is ready but holds no Lease, although the pod before it did",
				group[0].Workload.Namespace, group[0].Name))
		}
	}
	return result(leaderName, v1alpha1.CheckPassing, "the pod holds its Lease")
}

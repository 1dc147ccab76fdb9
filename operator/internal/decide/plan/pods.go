package plan

import (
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

// awaitNoPods takes workloads that are at zero to the point where a live read has shown that they
// have no pod and cannot make one. Until then it gives an action, or an activity with the reason.
func (p *planner) awaitNoPods(workloads []inventory.Workload, reason string) (_ findings, gone bool) {
	for _, w := range workloads {
		if w.Live != nil && !w.Live.Scale.Observed {
			found := findings{
				activity: conditions.Waiting(reason, fmt.Sprintf("waiting for Kubernetes to scale %s to zero", w.Ref)),
			}
			if p.Live[w.Key()] == nil {
				found.wake = p.Now.Add(pollInterval)
			}
			return found, false
		}
	}
	if found, gone := p.clearPods(p.CachedPods(), workloads, reason); !gone {
		return found, false
	}
	if p.Facts.Pods == nil {
		return do(action.ReadPods{Workloads: p.Workloads}), false
	}
	if found, gone := p.clearPods(*p.Facts.Pods, workloads, reason); !gone {
		return found.and(wakeAt(p.Now.Add(pollInterval))), false
	}
	return findings{}, true
}

// clearPods deals with what one view shows of the workloads' pods.
func (p *planner) clearPods(
	view action.PodList, workloads []inventory.Workload, reason string,
) (_ findings, gone bool) {
	pods := situation.PodsOf(view.Pods, workloads)
	sets := slices.DeleteFunc(situation.ReplicaSetsOf(view.ReplicaSets, workloads), func(set *inventory.Live) bool {
		return set.Scale.Idle()
	})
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
	if left := situation.LeftBehind(pods); len(left) > 0 && !p.Facts.DeletedPods {
		return do(action.DeletePods{Pods: left}), false
	}
	if len(pods) == 0 {
		return findings{
			activity: conditions.Waiting(reason,
				fmt.Sprintf("waiting for Kubernetes to scale %s to zero", sets[0].Ref)),
		}, false
	}
	message, changesAt := p.DescribeEnding(pods)
	return findings{activity: conditions.Waiting(reason, message), wake: changesAt}, false
}

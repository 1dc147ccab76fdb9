package contexts

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// podless has the generation at which each workload was found at zero, with no pod and no way to make
// one. That stays true until somebody else changes the workload, so a swap needs only one read.
type podless map[types.UID]int64

func (known podless) has(live *inventory.Live) bool {
	return live != nil && live.Scale != nil && known[live.UID] == live.Scale.Generation
}

// noteApplied carries the finding over an apply that left the workload at zero.
func (known podless) noteApplied(before, after *inventory.Live) {
	if known.has(before) && after.Scale.Replicas == 0 {
		known[after.UID] = after.Scale.Generation
	}
}

func (p *pass) readPods(ctx context.Context, workloads []action.Workload) (*action.PodList, error) {
	list := &action.PodList{}
	for _, w := range workloads {
		if p.memory.podless.has(w.Live) {
			continue
		}
		found, err := p.podsOf(ctx, w)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of %s: %w", w.Ref, err)
		}
		list.Pods, list.ReplicaSets = append(list.Pods, found.Pods...), append(list.ReplicaSets, found.ReplicaSets...)
		if w.Workload.Restart && w.Live != nil && w.Live.Scale.Idle() && found.None() {
			if p.memory.podless == nil {
				p.memory.podless = podless{}
			}
			p.memory.podless[w.Live.UID] = w.Live.Scale.Generation
		}
	}
	return list, nil
}

// podsOf makes a request unless the watches of a shared controller namespace are recent enough.
func (p *pass) podsOf(ctx context.Context, w action.Workload) (apply.Pods, error) {
	// Kubernetes makes a workload's pods before it reports having observed it. Those of a workload that
	// Stagger has yet to create are from before the record. For a deleted one, no such moment is known.
	var version string
	if w.Live != nil {
		version = w.Live.ResourceVersion
	} else if !w.Applied {
		version = p.stored.ResourceVersion()
	}
	shared := p.observed.Class != nil && render.SharesControllerNamespace(p.observed.Class) && w.Namespace == p.observed.ControllerNamespace
	if shared && version != "" && p.PodReader.SeenWithoutPods(p.Leader.Lifetime, w.Key(), version) {
		return apply.Pods{}, nil
	}
	return p.PodReader.List(ctx, w.Object)
}

func (p *pass) deletePods(ctx context.Context, pods []inventory.Pod) error {
	p.observed.Facts.DeletedPods = true
	for _, pod := range pods {
		if err := p.Objects.DeletePod(ctx, pod); err != nil {
			return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

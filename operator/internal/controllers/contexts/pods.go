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

func (p *pass) readPods(ctx context.Context, workloads []inventory.Workload) (*action.PodList, error) {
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
func (p *pass) podsOf(ctx context.Context, w inventory.Workload) (apply.Pods, error) {
	// The watches must have passed the record, which every stop and start saves first, and the moment
	// at which Kubernetes reported the workload at zero. For a deleted workload, no such moment is known.
	shared := p.observed.Class != nil && render.SharesControllerNamespace(p.observed.Class) &&
		w.Namespace == p.observed.ControllerNamespace
	if shared && (w.Live != nil || !w.Applied) {
		versions := []string{p.stored.ResourceVersion()}
		if w.Live != nil {
			versions = append(versions, w.Live.ResourceVersion)
		}
		if p.PodReader.SeenWithoutPods(p.Leader.Lifetime, w.Key(), versions...) {
			return apply.Pods{}, nil
		}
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

package apply

import (
	"context"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

const (
	// pausedReplicasAnnotation makes KEDA hold a ScaledObject's target at a number of replicas.
	pausedReplicasAnnotation = "autoscaling.keda.sh/paused-replicas"
	// pausedByStaggerAnnotation tells Stagger's pause from anybody else's, which it must not end.
	pausedByStaggerAnnotation = "stagger.dev/paused-autoscaler"
)

// PauseAutoscaler pauses a ScaledObject at zero replicas, or ends that pause.
func (a *Applier) PauseAutoscaler(ctx context.Context, live *inventory.Live, paused bool) error {
	annotations := map[string]any{pausedReplicasAnnotation: nil, pausedByStaggerAnnotation: nil}
	if paused {
		annotations = map[string]any{pausedReplicasAnnotation: "0", pausedByStaggerAnnotation: "true"}
	}
	object := named(live.Ref)
	if err := a.patchMetadata(ctx, object, map[string]any{"uid": live.UID, "annotations": annotations}); err != nil {
		return err
	}
	a.put(live.GVK(), object)
	return nil
}

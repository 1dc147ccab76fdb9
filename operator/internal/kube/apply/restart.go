package apply

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

const (
	// configurationAnnotation on a pod template has the hash of the shared configuration that its pods were started
	// for.
	configurationAnnotation = "stagger.dev/configuration"
	// restartManager holds that annotation. Under Stagger's usual name, the next apply would take it off again.
	restartManager = "stagger-restart"
)

// Restart makes a workload replace its pods, as kubectl rollout restart does. Doing so again for the
// same hash changes nothing.
func (a *Applier) Restart(ctx context.Context, workload inventory.Ref, hash string) (*inventory.Live, error) {
	object := named(workload)
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`,
		configurationAnnotation, hash)
	err := a.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(restartManager))
	if err != nil {
		return nil, err
	}
	return a.put(workload.GVK(), object), nil
}

package apply

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Scale sets the replicas of a workload or ReplicaSet. Scaling up fails if the workload has changed
// since it was seen; scaling down never does. ownWebhooks are as in a Request.
func (a *Applier) Scale(
	ctx context.Context, live *inventory.Live, replicas int32, ownWebhooks []inventory.Ref,
) (*inventory.Live, error) {
	metadata := map[string]any{"uid": live.UID}
	if replicas > 0 {
		metadata["resourceVersion"] = live.ResourceVersion
	}
	object := named(live.Ref)
	patch := map[string]any{"metadata": metadata, "spec": map[string]any{"replicas": replicas}}
	err := a.pastOwnWebhooks(ctx, ownWebhooks, live.Ref, false, func() error { return a.merge(ctx, object, patch) })
	if err != nil {
		return nil, err
	}
	return a.put(live.GVK(), object), nil
}

// ChangesPods reports whether applying a workload would change its pod template or replace it.
// It asks the API server, which knows the defaults and what admission adds.
func (a *Applier) ChangesPods(ctx context.Context, manifest *unstructured.Unstructured, ignored Ignored) (bool, error) {
	live, err := a.readWithManagers(ctx, inventory.RefOf(manifest))
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	candidate := live.DeepCopy()
	candidate.Object["spec"] = manifest.DeepCopy().Object["spec"]
	// An apply leaves what others have added here, such as the time of a restart.
	for _, field := range []string{"labels", "annotations"} {
		path := []string{"spec", "template", "metadata", field}
		merged, _, _ := unstructured.NestedStringMap(live.Object, path...)
		own, _, _ := unstructured.NestedNullCoercingStringMap(candidate.Object, path...)
		if len(merged) > 0 {
			maps.Copy(merged, own)
			// A malformed template is refused below.
			_ = unstructured.SetNestedStringMap(candidate.Object, merged, path...)
		}
	}
	copyFields(candidate.Object, live.DeepCopy().Object, divide(live, manifest, ignored).yielded)

	err = a.client.Update(ctx, candidate, client.DryRunAll, client.FieldOwner(FieldManager))
	if isImmutable(err) {
		return true, nil
	}
	//nolint:errorlint // asObstacle wraps nothing
	if _, refused := asObstacle(inventory.RefOf(manifest), err).(*conditions.Obstacle); refused {
		return false, nil // the apply reports it, with the pods still running
	}
	if err != nil {
		return false, err
	}
	before, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "template")
	after, _, _ := unstructured.NestedFieldNoCopy(candidate.Object, "spec", "template")
	return !equality.Semantic.DeepEqual(before, after), nil
}

package apply

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Remove deletes a recorded object, unless it holds data or has become somebody else's.
func (a *Applier) Remove(ctx context.Context, owner inventory.Owner, entry inventory.Object) error {
	if entry.Borrowed {
		return nil
	}
	live := a.Get(entry.Key())
	if live == nil {
		var err error
		if live, err = a.Lookup(ctx, entry.Ref); live == nil {
			return err
		}
	}
	if !(inventory.Claim{Owner: owner}).Covers(entry, live) {
		return nil
	}
	return a.delete(ctx, entry, live)
}

// delete takes off the finalizers that Stagger or the package set, and no others.
func (a *Applier) delete(ctx context.Context, entry inventory.Object, live *inventory.Live) error {
	object := named(live.Ref)
	others := slices.DeleteFunc(slices.Clone(live.Finalizers), func(finalizer string) bool {
		return slices.Contains(entry.Finalizers, finalizer) && !isKubernetesOwn(finalizer)
	})
	if len(others) < len(live.Finalizers) {
		err := a.patchMetadata(ctx, object, map[string]any{"resourceVersion": live.ResourceVersion, "finalizers": others})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if entry.HoldsData() {
		return nil
	}
	if !live.Terminating {
		err := a.client.Delete(ctx, named(live.Ref), client.Preconditions{UID: &live.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if len(others) == 0 {
		a.forget(live)
	}
	return nil
}

// isKubernetesOwn covers a package that was exported from a cluster with its protection in place.
func isKubernetesOwn(finalizer string) bool {
	return finalizer == "kubernetes.io/pvc-protection" || finalizer == "kubernetes.io/pv-protection"
}

func (a *Applier) patchMetadata(ctx context.Context, object client.Object, metadata map[string]any) error {
	return a.merge(ctx, object, map[string]any{"metadata": metadata})
}

func (a *Applier) merge(ctx context.Context, object client.Object, patch map[string]any) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return a.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, data), client.FieldOwner(FieldManager))
}

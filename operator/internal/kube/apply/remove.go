package apply

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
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
	if !(inventory.Ownership{Owner: owner}).Covers(entry, live) {
		return nil
	}
	// Garbage collection would take the claims that the object owns. Controllers make their own
	// workload, configuration or custom resources the owner, so roles and accounts are spared the request.
	if !live.Terminating && !entry.HoldsData() && !entry.GrantsAccess() {
		if err := a.disown(ctx, live, claimKind); err != nil {
			return err
		}
	}
	return a.delete(ctx, entry, live, metav1.DeletePropagationBackground)
}

// delete takes off the finalizers that Stagger may clear, and no others.
func (a *Applier) delete(ctx context.Context, entry inventory.Object, live *inventory.Live, propagation metav1.DeletionPropagation) error {
	others := slices.DeleteFunc(slices.Clone(live.Finalizers), func(finalizer string) bool {
		return entry.MayClear(finalizer) && !isKubernetesOwn(finalizer)
	})
	err := a.inServedVersion(live.Ref, func(ref inventory.Ref) error {
		if len(others) < len(live.Finalizers) {
			if err := a.patchMetadata(ctx, named(ref), map[string]any{"resourceVersion": live.ResourceVersion, "finalizers": others}); err != nil {
				return err
			}
		}
		if entry.HoldsData() || live.Terminating {
			return nil
		}
		return a.client.Delete(ctx, named(ref), client.Preconditions{UID: &live.UID}, client.PropagationPolicy(propagation))
	})
	if err := ignoreMissing(err); err != nil {
		return err
	}
	// With orphan propagation, the object stays until the garbage collector has let its dependents go.
	if len(others) == 0 && !entry.HoldsData() && (live.Terminating || propagation != metav1.DeletePropagationOrphan) {
		a.forget(live)
	}
	return nil
}

var claimKind = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")

// disown takes an owner out of the ownerReferences of objects of the given kinds, so that they outlive it.
func (a *Applier) disown(ctx context.Context, owner *inventory.Live, kinds ...schema.GroupVersionKind) error {
	for _, kind := range kinds {
		_, list := cache.Metadata(kind)
		if err := a.client.List(ctx, list, client.InNamespace(owner.Namespace)); err != nil {
			return err
		}
		for _, item := range list.Items {
			kept := slices.DeleteFunc(slices.Clone(item.OwnerReferences), func(reference metav1.OwnerReference) bool { return reference.UID == owner.UID })
			if len(kept) == len(item.OwnerReferences) {
				continue
			}
			item.SetGroupVersionKind(kind)
			err := a.patchMetadata(ctx, &item, map[string]any{"resourceVersion": item.ResourceVersion, "ownerReferences": kept})
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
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

package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Removal is some recorded objects that their owner no longer wants.
type Removal struct {
	Owner inventory.Owner
	// TenantUID is that of the owner's namespace. It is empty for a class, and for a namespace that is gone.
	TenantUID types.UID
	// Objects are deleted in order.
	Objects []inventory.Object
}

// Remove deletes the objects, except those that hold data or have become somebody else's. It gives
// what it has marked as left over, even if it fails later.
func (a *Applier) Remove(ctx context.Context, removal Removal) (kept []inventory.Ref, _ error) {
	var entries []inventory.Object
	var owned []*inventory.Live
	for _, entry := range removal.Objects {
		live, err := a.findOwn(ctx, removal.Owner, entry)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", entry.Ref, err)
		} else if live == nil {
			continue
		}
		entries, owned = append(entries, entry), append(owned, live)
	}
	kept, err := a.keepDependents(ctx, removal, owned)
	if err != nil {
		return kept, err
	}
	for i, live := range owned {
		claims, err := a.leaveClaims(ctx, removal, live)
		kept = append(kept, claims...)
		if err != nil {
			return kept, fmt.Errorf("keeping the claims of %s: %w", live.Ref, err)
		}
		if !live.MustKeep() {
			err = a.delete(ctx, entries[i], live, propagationFor(live.Ref))
		} else {
			err = a.leave(ctx, removal, entries[i], live)
			if err == nil && !live.LeftOver && isMarkable(live.Ref) {
				kept = append(kept, live.Ref)
			}
		}
		if err != nil {
			return kept, fmt.Errorf("deleting %s: %w", live.Ref, err)
		}
	}
	return kept, nil
}

// findOwn gives nil for an object that is gone or somebody else's.
func (a *Applier) findOwn(ctx context.Context, owner inventory.Owner, entry inventory.Object) (*inventory.Live, error) {
	if entry.Borrowed {
		return nil, nil
	}
	// A watch may not show yet that somebody has filled the object, or asked to keep it.
	live, err := a.Lookup(ctx, entry.Ref)
	if live == nil || !(inventory.Ownership{Owner: owner}).Covers(entry, live) {
		return nil, err
	}
	return live, nil
}

// delete takes off the finalizers that Stagger may clear, and no others.
func (a *Applier) delete(
	ctx context.Context, entry inventory.Object, live *inventory.Live, propagation metav1.DeletionPropagation,
) error {
	others := othersFinalizers(entry, live)
	err := a.inServedVersion(live.Ref, func(ref inventory.Ref) error {
		unchanged := client.Preconditions{UID: &live.UID}
		if len(others) < len(live.Finalizers) {
			err := a.patchMetadata(ctx, named(ref), map[string]any{
				"resourceVersion": live.ResourceVersion,
				"finalizers":      others,
			})
			if err != nil {
				return err
			}
		} else if ref.IsConfiguration() && propagation != metav1.DeletePropagationOrphan {
			unchanged.ResourceVersion = &live.ResourceVersion // a controller may have written its key a moment ago
		}
		if live.Terminating {
			return nil
		}
		return a.client.Delete(ctx, named(ref), unchanged, client.PropagationPolicy(propagation))
	})
	if err := ignoreMissing(err); err != nil {
		return err
	}
	// With orphan propagation, the object stays until the garbage collector has let its dependents go.
	if len(others) == 0 && (live.Terminating || propagation != metav1.DeletePropagationOrphan) {
		a.forget(live)
	}
	return nil
}

// othersFinalizers gives the finalizers that Stagger may not clear.
func othersFinalizers(entry inventory.Object, live *inventory.Live) []string {
	return slices.DeleteFunc(slices.Clone(live.Finalizers), func(finalizer string) bool {
		return entry.MayClear(finalizer) && !isKubernetesOwn(finalizer)
	})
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

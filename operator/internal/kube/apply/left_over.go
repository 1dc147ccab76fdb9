package apply

import (
	"context"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// isMarkable is false for the kinds that outlive every package as a matter of course.
func isMarkable(ref inventory.Ref) bool {
	kind := ref.Key().GroupKind
	return kind != inventory.CRD && kind != inventory.Namespace
}

// leftOverMarks is the metadata of a merge patch that marks an object as left over. An earlier
// offer for adoption does not hold for the next tenant.
func leftOverMarks(removal Removal) map[string]any {
	metadata := map[string]any{"labels": map[string]any{v1alpha1.LeftOverLabel: removal.Owner.Class}}
	if tenant := removal.Owner.Namespace; tenant != "" {
		metadata["annotations"] = map[string]any{
			v1alpha1.LeftOverTenantAnnotation: tenant,
			inventory.TenantUIDAnnotation:     removal.TenantUID,
			v1alpha1.AdoptAnnotation:          nil,
		}
	}
	return metadata
}

// leave lets go of an object that stays. It keeps its owner's labels, by which an owner that comes back finds it.
func (a *Applier) leave(ctx context.Context, removal Removal, entry inventory.Object, live *inventory.Live) error {
	metadata := map[string]any{}
	if !live.LeftOver && isMarkable(live.Ref) {
		metadata = leftOverMarks(removal)
	}
	if others := othersFinalizers(entry, live); len(others) < len(live.Finalizers) {
		metadata["resourceVersion"], metadata["finalizers"] = live.ResourceVersion, others
	}
	if len(metadata) == 0 {
		return nil
	}
	metadata["uid"] = live.UID
	return ignoreMissing(a.inServedVersion(live.Ref, func(ref inventory.Ref) error {
		answer := named(ref)
		err := a.patchMetadata(ctx, answer, metadata)
		if err == nil {
			a.put(ref.GVK(), answer)
		}
		return err
	}))
}

// withoutLeftOverMarks is the metadata of a merge patch. It uses up an offer for adoption, which would
// otherwise hold for the next tenant of the same name too.
func withoutLeftOverMarks(live *inventory.Live) map[string]any {
	return map[string]any{
		"uid":    live.UID,
		"labels": map[string]any{v1alpha1.LeftOverLabel: nil},
		"annotations": map[string]any{
			v1alpha1.LeftOverTenantAnnotation: nil,
			inventory.TenantUIDAnnotation:     nil,
			v1alpha1.AdoptAnnotation:          nil,
		},
	}
}

// takeBack is for a left-over object that is wanted again.
func (a *Applier) takeBack(ctx context.Context, live *inventory.Live) (*inventory.Live, error) {
	answer := named(live.Ref)
	err := a.patchMetadata(ctx, answer, withoutLeftOverMarks(live))
	if err != nil {
		return nil, staleIfMissing(err)
	}
	return a.put(live.GVK(), answer), nil
}

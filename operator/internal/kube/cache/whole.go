package cache

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// lastApplied is kubectl's copy of the whole manifest.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Whole is a Reduce that keeps an object but for the bookkeeping of its writers. Such an object
// may be patched, but an update of anything but its status would drop what is missing.
func Whole[T any](object client.Object) *T {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), lastApplied)
	whole, _ := any(object).(*T)
	return Compact(whole)
}

// Metadata gives the Object and List for watching only the metadata of a kind.
func Metadata(kind schema.GroupVersionKind) (*metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList) {
	object, list := &metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{}
	object.SetGroupVersionKind(kind)
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return object, list
}

// PageSize is how many objects one page of a list holds.
const PageSize = 500

// EachMetadata lists the metadata of a kind page by page, until visit returns false.
func EachMetadata(
	ctx context.Context,
	c client.Reader,
	kind schema.GroupVersionKind,
	visit func(*metav1.PartialObjectMetadata) bool,
	filter ...client.ListOption,
) error {
	for next := ""; ; {
		_, list := Metadata(kind)
		err := c.List(ctx, list, append(slices.Clip(filter), client.Limit(PageSize), client.Continue(next))...)
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			object.SetGroupVersionKind(kind)
			if !visit(&object) {
				return nil
			}
		}
		next = list.Continue
		if next == "" {
			return nil
		}
	}
}

// Values copies what a Cache gave.
func Values[T any](pointers []*T) []T {
	list := make([]T, len(pointers))
	for i, pointer := range pointers {
		list[i] = *pointer
	}
	return list
}

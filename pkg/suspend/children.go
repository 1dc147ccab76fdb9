package suspend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Child is an object to which a [Guard] passes its parent's suspension and requests for a pass.
//
// The guard notes what it replaced in the child's annotation stagger.dev/suspended-by, and takes
// back only what it set: a child that somebody else suspended stays so, and one with
// several parents is released with the last of them.
type Child struct {
	// Object is the child as it was read, typed or unstructured. The guard does not change it.
	Object client.Object
	// Field is the dotted path of a boolean that suspends the child, such as Flux's "spec.suspend".
	// If it is empty, the child gets [Annotation].
	Field string
	// RequestAnnotation asks the child for a pass, such as Flux's "reconcile.fluxcd.io/requestedAt".
	// It defaults to [ReconcileAnnotation].
	RequestAnnotation string
}

// updateChildren returns when the first suspension of a child's own ends, for the parent's to take over.
func (g guarded[T]) updateChildren(
	ctx context.Context, parent T, suspended bool, request string, now time.Time,
) (time.Time, error) {
	if g.Children == nil {
		return time.Time{}, nil
	}
	children, err := g.Children(ctx, parent)
	if err != nil {
		return time.Time{}, fmt.Errorf("finding children: %w", err)
	}
	kind, err := g.Client.GroupVersionKindFor(parent)
	if err != nil {
		return time.Time{}, err
	}
	// A name and not a UID, so that a parent restored from a backup still releases its children.
	parentName := kind.GroupKind().String() + "/" + client.ObjectKeyFromObject(parent).String()

	var expiry time.Time
	var errs []error
	for _, child := range children {
		err := patchChild(ctx, g.Client, child.Object, func(obj *unstructured.Unstructured) error {
			if request != "" {
				setAnnotation(obj, cmp.Or(child.RequestAnnotation, ReconcileAnnotation), request)
			}
			if !suspended {
				return release(obj, markerFor(child.Field), parentName)
			}
			err := hold(obj, markerFor(child.Field), parentName, now)
			if own := Read(obj.GetAnnotations(), Annotation, now); own.Active {
				expiry = earliest(expiry, own.Until)
			}
			return err
		})
		if err != nil {
			errs = append(errs, fmt.Errorf("child %s: %w", client.ObjectKeyFromObject(child.Object), err))
		}
	}
	return expiry, errors.Join(errs...)
}

func patchChild(
	ctx context.Context, c client.Client, child client.Object, edit func(*unstructured.Unstructured) error,
) error {
	kind, err := c.GroupVersionKindFor(child)
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(child.DeepCopyObject())
	if err != nil {
		return err
	}
	before := &unstructured.Unstructured{Object: content}
	before.SetGroupVersionKind(kind)
	after := before.DeepCopy()
	if err := edit(after); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(before.Object, after.Object) {
		return nil
	}
	// Strict validation turns a misspelt Field, which the server would drop, into an error.
	return client.IgnoreNotFound(c.Patch(ctx, after, lockedPatch(before), client.FieldValidation("Strict")))
}

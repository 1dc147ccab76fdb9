package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// object is a pointer to one of Stagger's own kinds.
type object[T any] interface {
	*T
	client.Object
}

// writeStatus fails if the object has changed since it was seen, so that no status describes a
// spec that is gone. It gives the object as it then is.
func writeStatus[T any, P object[T]](ctx context.Context, c client.Client, m *cache.Cache[T], seen P, set func(P)) (P, error) {
	next, _ := seen.DeepCopyObject().(P)
	set(next)
	if err := c.Status().Update(ctx, next); err != nil {
		return seen, client.IgnoreNotFound(err)
	}
	return m.Put(next), nil
}

// setFinalizer puts Stagger's finalizer on an object or takes it off.
func setFinalizer[T any, P object[T]](ctx context.Context, c client.Client, m *cache.Cache[T], seen P, held bool) (P, error) {
	if slices.Contains(seen.GetFinalizers(), v1alpha1.Finalizer) == held {
		return seen, nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(seen.GetFinalizers()), func(finalizer string) bool { return finalizer == v1alpha1.Finalizer })
	if held {
		finalizers = append(finalizers, v1alpha1.Finalizer)
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": seen.GetResourceVersion(), "finalizers": finalizers}})
	if err != nil {
		return seen, err
	}
	next := P(new(T))
	next.SetNamespace(seen.GetNamespace())
	next.SetName(seen.GetName())
	if err := c.Patch(ctx, next, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return seen, err
	}
	if held && len(next.GetManagedFields()) == 0 {
		if err := trackFields(ctx, c, next); err != nil {
			return seen, err
		}
	}
	if len(finalizers) == 0 && seen.GetDeletionTimestamp() != nil {
		m.Forget(seen.GetNamespace(), seen.GetName(), seen.GetUID())
		return next, nil
	}
	return m.Put(next), nil
}

// trackFields makes the API server note who writes what, which it does not for an object that was
// applied with no fields. kubectl would take a pause on such an object for its own, and remove it.
func trackFields(ctx context.Context, c client.Client, object client.Object) error {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": map[string]any{
		"name": object.GetName(), "uid": object.GetUID(), "finalizers": []string{v1alpha1.Finalizer},
	}})
	if err != nil {
		return err
	}
	return c.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, patch))
}

// createdForAnnotation marks a namespace that Stagger made for controllers, so that autoCreate
// does not take it for a tenant and make another.
const createdForAnnotation = "stagger.dev/created-for"

func (o *operator) ensureNamespace(ctx context.Context, name, class string) error {
	if o.namespaces.Get("", name) != nil {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{createdForAnnotation: class}}}
	if err := o.client.Create(ctx, namespace); err != nil {
		if client.IgnoreAlreadyExists(err) == nil {
			return nil
		}
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	o.namespaces.Put(namespace)
	return nil
}

func (o *operator) publish(ctx context.Context, about client.Object, event *plan.Event) {
	if event == nil {
		return
	}
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	logr.FromContextOrDiscard(ctx).Info(event.Message, "reason", event.Reason)
	countEvent(about, event)
	o.events.Eventf(about, nil, kind, event.Reason, event.Reason, "%s", conditions.Shorten(event.Message, conditions.MaxMessage))
}

package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// reconciler gives each Gadget a ConfigMap and a Secret. Gadgets are unstructured, so that each of a
// test's classes can have an API group of its own.
type reconciler struct {
	client client.Client
	kind   schema.GroupVersionKind
}

func addReconciler(mgr manager.Manager, kind schema.GroupVersionKind) error {
	r := &reconciler{client: mgr.GetClient(), kind: kind}
	return builder.ControllerManagedBy(mgr).
		For(r.newGadget(), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(r)
}

func (r *reconciler) newGadget() *unstructured.Unstructured {
	gadget := &unstructured.Unstructured{}
	gadget.SetGroupVersionKind(r.kind)
	return gadget
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	gadget := r.newGadget()
	if err := r.client.Get(ctx, request.NamespacedName, gadget); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// Only new work needs the rights to create, so a release that lacks one breaks no Gadget that is finished.
	finished, _, _ := unstructured.NestedInt64(gadget.Object, "status", "finishedGeneration")
	if finished == gadget.GetGeneration() {
		return reconcile.Result{}, nil
	}
	ready := map[string]any{"type": "Ready", "status": "True", "reason": "Created"}
	status := map[string]any{"observedGeneration": gadget.GetGeneration(), "conditions": []any{ready}}
	err := r.createChildren(ctx, gadget)
	if err != nil {
		ready["status"], ready["reason"], ready["message"] = "False", "NotCreated", err.Error()
	} else {
		status["finishedGeneration"] = gadget.GetGeneration()
	}
	gadget.Object["status"] = status
	return reconcile.Result{}, errors.Join(err, r.client.Status().Update(ctx, gadget))
}

// createChildren gives the Secret no owner, so that it outlives its Gadget as a Certificate's does.
func (r *reconciler) createChildren(ctx context.Context, gadget *unstructured.Unstructured) error {
	name := metav1.ObjectMeta{Namespace: gadget.GetNamespace(), Name: gadget.GetName()}
	configMap := &corev1.ConfigMap{ObjectMeta: name}
	configMap.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(gadget, r.kind)}
	return errors.Join(client.IgnoreAlreadyExists(r.client.Create(ctx, configMap)),
		client.IgnoreAlreadyExists(r.client.Create(ctx, &corev1.Secret{ObjectMeta: name})))
}

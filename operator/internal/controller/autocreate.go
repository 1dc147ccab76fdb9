package controller

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// autoCreate makes the Context that a class wants in a namespace. It never changes or deletes one.
func (o *operator) autoCreate(ctx context.Context, key types.NamespacedName) error {
	class, namespace := o.classes.Get("", key.Name), o.namespaces.Get("", key.Namespace)
	if class == nil || !class.Spec.AutoCreate || class.DeletionTimestamp != nil || o.contexts.Get(key.Namespace, key.Name) != nil {
		return nil
	}
	if namespace == nil || namespace.DeletionTimestamp != nil || namespace.Annotations[createdForAnnotation] != "" {
		return nil
	}
	if inventory.OwnerOf(namespace.Labels).Class != "" {
		return nil // a package brought it
	}
	// The class's status reports a selector that cannot be read.
	if selected, _ := policy.Selects(class, policy.Tenant{Namespace: key.Namespace, Labels: namespace.Labels}); !selected {
		return nil
	}
	for _, annotations := range []map[string]string{class.Annotations, namespace.Annotations} {
		if state := suspend.Read(annotations, v1alpha1.SuspendAnnotation, o.Clock.Now()); state.Active {
			o.autoCreateQueue.wakeAt(key, state.Until, priorityNormal)
			return nil
		}
	}
	created := &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := o.client.Create(ctx, created); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	o.contexts.Put(created)
	return nil
}

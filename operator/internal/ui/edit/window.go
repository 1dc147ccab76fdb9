package edit

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

// AddWindow creates a ReconcileWindow, or with an empty namespace a ClusterReconcileWindow. An object
// of its own outlasts a re-apply of the Context's manifest. An unreadable spec is refused; the
// description holds the warnings for a readable one.
func (e Editor) AddWindow(ctx context.Context, key client.ObjectKey, spec v1alpha1.ReconcileWindowSpec, now time.Time) (client.Object, gate.Description, error) {
	description := gate.Describe(gate.Namespaced(&v1alpha1.ReconcileWindow{Spec: spec}), now)
	if description.Err != nil {
		return nil, description, description.Err
	}
	object := windowObject(key, spec)
	return object, description, e.write(func(w client.Writer) error {
		if err := e.checkRoom(ctx, key.Namespace); err != nil {
			return err
		}
		return w.Create(ctx, object)
	})
}

// checkRoom refuses a window that would have no effect. Somebody who may not list windows learns
// of that from its status.
func (e Editor) checkRoom(ctx context.Context, namespace string) error {
	var others v1alpha1.ReconcileWindowList
	if namespace == "" || e.Client.List(ctx, &others, client.InNamespace(namespace), client.Limit(gate.MaxWindowObjects)) != nil || len(others.Items) < gate.MaxWindowObjects {
		return nil //nolint:nilerr // see above
	}
	return fmt.Errorf("namespace %s has %d ReconcileWindows, and no more are read; delete or merge some", namespace, gate.MaxWindowObjects)
}

// DeleteWindow deletes what AddWindow creates, and returns it.
func (e Editor) DeleteWindow(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	object := windowObject(key, v1alpha1.ReconcileWindowSpec{})
	if err := e.Client.Get(ctx, key, object); err != nil {
		return nil, err
	}
	return object, e.write(func(w client.Writer) error { return w.Delete(ctx, object) })
}

func windowObject(key client.ObjectKey, spec v1alpha1.ReconcileWindowSpec) client.Object {
	meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	if key.Namespace == "" {
		return &v1alpha1.ClusterReconcileWindow{ObjectMeta: meta, Spec: spec}
	}
	return &v1alpha1.ReconcileWindow{ObjectMeta: meta, Spec: spec}
}

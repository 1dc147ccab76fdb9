package edit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

// AddWindow creates a ReconcileWindow, or with an empty namespace a ClusterReconcileWindow. An object
// of its own outlasts a re-apply of the Context's manifest. An unreadable spec is refused.
func (e Editor) AddWindow(
	ctx context.Context, key client.ObjectKey, spec v1alpha1.ReconcileWindowSpec, now time.Time,
) (client.Object, gate.Description, error) {
	description := gate.DescribeSingle(spec, now)
	if err := cmp.Or(checkWindowKey(key), description.Err); err != nil {
		return nil, description, err
	}
	object := windowObject(key, spec)
	p, err := e.previewCreation(ctx, key, spec, now)
	if err != nil {
		return nil, description, err
	}
	p.Warnings = append(p.Warnings, description.Warnings...)
	if err := e.confirm(p); err != nil {
		return nil, description, err
	}
	return object, description, e.write(func(w client.Writer) error {
		if err := e.checkRoom(ctx, key.Namespace); err != nil {
			return err
		}
		return w.Create(ctx, object)
	})
}

// checkWindowKey says in words what the API server would say with a regular expression.
func checkWindowKey(key client.ObjectKey) error {
	switch {
	case len(validation.IsDNS1123Subdomain(key.Name)) > 0:
		return fmt.Errorf("%.64q cannot be a name: use lower-case letters, digits and hyphens, "+
			"and begin and end with a letter or digit", key.Name)
	case key.Namespace != "" && len(validation.IsDNS1123Label(key.Namespace)) > 0:
		return fmt.Errorf("%.64q is not the name of a namespace", key.Namespace)
	}
	return nil
}

// checkRoom refuses a window that would have no effect. Somebody who may not list windows learns
// of that from its status.
func (e Editor) checkRoom(ctx context.Context, namespace string) error {
	var others v1alpha1.ReconcileWindowList
	if namespace == "" ||
		e.Client.List(ctx, &others, client.InNamespace(namespace), client.Limit(gate.MaxWindowObjects)) != nil ||
		len(others.Items) < gate.MaxWindowObjects {
		return nil //nolint:nilerr // see above
	}
	return fmt.Errorf("namespace %s has %d ReconcileWindows, and no more are read; delete or merge some",
		namespace, gate.MaxWindowObjects)
}

// DeleteWindow deletes what AddWindow creates, and returns it. It deletes only the very object that was previewed.
func (e Editor) DeleteWindow(ctx context.Context, key client.ObjectKey) (object client.Object, err error) {
	err = retry.RetryOnConflict(conflictBackoff, func() error {
		object = windowObject(key, v1alpha1.ReconcileWindowSpec{})
		if err := e.Client.Get(ctx, key, object); err != nil {
			return err
		}
		if err := e.confirm(e.previewDeletion(ctx, object, time.Now())); err != nil {
			return err
		}
		return e.write(func(w client.Writer) error {
			return w.Delete(ctx, object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())})
		})
	})
	return object, err
}

func windowObject(key client.ObjectKey, spec v1alpha1.ReconcileWindowSpec) client.Object {
	meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	if key.Namespace == "" {
		return &v1alpha1.ClusterReconcileWindow{ObjectMeta: meta, Spec: spec}
	}
	return &v1alpha1.ReconcileWindow{ObjectMeta: meta, Spec: spec}
}

package edit

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// This file reads what a preview needs, as far as the user may. A Context's status stands in for the rest.

// readableClass returns nil if the class cannot be read, as is usual for a tenant.
func (e Editor) readableClass(ctx context.Context, name string) *v1alpha1.ControllerClass {
	class, asked := e.Classes[name]
	if asked {
		return class
	}
	class = new(v1alpha1.ControllerClass)
	if e.Client.Get(ctx, client.ObjectKey{Name: name}, class) != nil {
		class = nil
	}
	if e.Classes != nil {
		e.Classes[name] = class
	}
	return class
}

func (e Editor) listContexts(ctx context.Context, options ...client.ListOption) ([]*v1alpha1.Context, error) {
	var list v1alpha1.ContextList
	err := e.Client.List(ctx, &list, options...)
	contexts := make([]*v1alpha1.Context, len(list.Items))
	for i := range list.Items {
		contexts[i] = &list.Items[i]
	}
	return contexts, err
}

// contextsOf gives the Contexts that a Context, a class or a Namespace stands for.
func (e Editor) contextsOf(ctx context.Context, object client.Object) ([]*v1alpha1.Context, error) {
	switch object := object.(type) {
	case *v1alpha1.Context:
		return []*v1alpha1.Context{object}, nil
	case *v1alpha1.ControllerClass:
		return e.listContexts(ctx, client.MatchingFields{"metadata.name": object.Name})
	}
	return e.listContexts(ctx, client.InNamespace(object.GetName()))
}

// readableNamespaces gives one Namespace by name, or all for the empty name.
func (e Editor) readableNamespaces(ctx context.Context, name string) map[string]metav1.Object {
	byName := map[string]metav1.Object{}
	if name != "" {
		if one := new(corev1.Namespace); e.Client.Get(ctx, client.ObjectKey{Name: name}, one) == nil {
			byName[name] = one
		}
		return byName
	}
	var list corev1.NamespaceList
	_ = e.Client.List(ctx, &list)
	for i := range list.Items {
		byName[list.Items[i].Name] = &list.Items[i]
	}
	return byName
}

// known reads the Namespace and the ReconcileWindows of one namespace, or of all for the empty name. It gives a
// function that picks those of a Context.
func (e Editor) known(ctx context.Context, namespace string) func(*v1alpha1.Context) explain.Known {
	namespaces := e.readableNamespaces(ctx, namespace)
	var list v1alpha1.ReconcileWindowList
	err := e.Client.List(ctx, &list, client.InNamespace(namespace))
	windows := map[string][]v1alpha1.ReconcileWindow{}
	for _, w := range list.Items {
		windows[w.Namespace] = append(windows[w.Namespace], w)
	}
	if e.Classes == nil {
		e.Classes = map[string]*v1alpha1.ControllerClass{}
	}
	return func(c *v1alpha1.Context) explain.Known {
		known := explain.Known{Class: e.readableClass(ctx, c.Name), Namespace: namespaces[c.Namespace]}
		if err == nil {
			known.Windows = append([]v1alpha1.ReconcileWindow{}, windows[c.Namespace]...)
		}
		return known
	}
}

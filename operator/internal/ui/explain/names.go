package explain

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Name gives an object as a sentence names it.
func Name(kind, namespace, name string) string {
	switch kind {
	case v1alpha1.KindControllerClass:
		return "class " + name
	case v1alpha1.KindNamespace:
		return "namespace " + name
	}
	return name + " in namespace " + namespace
}

// NameOf is Name for one of Stagger's objects or a Namespace.
func NameOf(object metav1.Object) string {
	switch object.(type) {
	case *v1alpha1.Context:
		return Name(v1alpha1.KindContext, object.GetNamespace(), object.GetName())
	case *v1alpha1.ControllerClass:
		return Name(v1alpha1.KindControllerClass, "", object.GetName())
	case *v1alpha1.ReconcileWindow, *v1alpha1.ClusterReconcileWindow:
		return "window " + object.GetName()
	}
	return Name(v1alpha1.KindNamespace, "", object.GetName())
}

// Count gives a number with a noun whose plural ends in s.
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

package state

import (
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// CreatedForAnnotation marks a namespace that Stagger made for controllers, so that autoCreate
// does not take it for a tenant and make another.
const CreatedForAnnotation = "stagger.dev/created-for"

// Namespaces is the cache of all Namespaces, with their labels and Stagger's annotations.
type Namespaces struct {
	*cache.Cache[metav1.ObjectMeta]
	client client.Client
}

func newNamespaces(c client.Client, onChange func(before, after *metav1.ObjectMeta)) Namespaces {
	object, list := cache.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return Namespaces{cache.New(cache.Options[metav1.ObjectMeta]{Object: object, List: list, Reduce: reduceNamespace, OnChange: onChange}), c}
}

func reduceNamespace(object client.Object) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{
		Name: object.GetName(), Labels: object.GetLabels(), Annotations: OwnAnnotations(object.GetAnnotations()),
		CreationTimestamp: object.GetCreationTimestamp(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}
}

// OwnAnnotations gives a copy with only the annotations under stagger.dev.
func OwnAnnotations(annotations map[string]string) map[string]string {
	own := maps.Clone(annotations)
	maps.DeleteFunc(own, func(key, _ string) bool { return !strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") })
	return own
}

// Ensure creates a namespace for a class's controllers, unless it exists.
func (n Namespaces) Ensure(ctx context.Context, name, class string) error {
	if n.Get("", name) != nil {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{CreatedForAnnotation: class}}}
	if err := n.client.Create(ctx, namespace); err != nil {
		if client.IgnoreAlreadyExists(err) == nil {
			return nil
		}
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	n.Put(namespace)
	return nil
}

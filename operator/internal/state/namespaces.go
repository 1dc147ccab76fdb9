package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// Namespaces is the cache of all Namespaces, with their labels and annotations.
type Namespaces struct {
	*cache.Cache[metav1.ObjectMeta]
	client client.Client
}

func newNamespaces(c client.Client, onChange func(before, after *metav1.ObjectMeta)) Namespaces {
	object, list := cache.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return Namespaces{
		cache.New(cache.Options[metav1.ObjectMeta]{
			Object:   object,
			List:     list,
			Reduce:   reduceNamespace,
			OnChange: onChange,
			Groups: func(live *metav1.ObjectMeta) []string {
				if owner, ofCopy := namespaces.OwnerOf(live); ofCopy {
					return []string{owner.Namespace}
				}
				return nil
			},
		}),
		c,
	}
}

// OfCopies gives the namespaces of the copies of every tenant that has had a name.
func (n Namespaces) OfCopies(tenant string) []*metav1.ObjectMeta { return n.Group(tenant) }

func reduceNamespace(object client.Object) *metav1.ObjectMeta {
	return cache.Compact(&metav1.ObjectMeta{
		Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		Labels: object.GetLabels(), Annotations: shortAnnotations(object.GetAnnotations()),
		CreationTimestamp: object.GetCreationTimestamp(), DeletionTimestamp: object.GetDeletionTimestamp(),
	})
}

// shortAnnotations keeps what a class may take a value from. Of one that is too long for that, it
// keeps enough to be refused.
func shortAnnotations(annotations map[string]string) map[string]string {
	kept := maps.Clone(annotations)
	delete(kept, corev1.LastAppliedConfigAnnotation)
	for key, value := range kept {
		if len(value) > render.MaxValueBytes && !strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") {
			kept[key] = strings.Repeat("x", render.MaxValueBytes+1)
		}
	}
	return kept
}

// OwnAnnotations gives a copy with only the annotations under stagger.dev.
func OwnAnnotations(annotations map[string]string) map[string]string {
	own := maps.Clone(annotations)
	maps.DeleteFunc(own, func(key, _ string) bool { return !strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") })
	return own
}

// Ensure creates the namespace for a class's shared objects, unless it exists.
func (n Namespaces) Ensure(ctx context.Context, name string, class *v1alpha1.ControllerClass) (err error) {
	if n.Get("", name) == nil {
		_, err = n.Create(ctx, namespaces.For(name, class, nil))
	}
	return err
}

// Create reports whether it was first. Either way, the cache has the namespace afterwards.
func (n Namespaces) Create(ctx context.Context, wanted metav1.ObjectMeta) (created bool, _ error) {
	namespace := &corev1.Namespace{ObjectMeta: wanted}
	err := n.client.Create(ctx, namespace)
	created = err == nil
	if apierrors.IsAlreadyExists(err) {
		namespace = &corev1.Namespace{}
		err = n.client.Get(ctx, client.ObjectKey{Name: wanted.Name}, namespace)
	}
	if err != nil {
		return false, fmt.Errorf("creating namespace %s: %w", wanted.Name, err)
	}
	n.Put(namespace)
	return created, nil
}

// Edit changes labels and annotations. It fails if the namespace is no longer as it was seen.
func (n Namespaces) Edit(ctx context.Context, seen *metav1.ObjectMeta, edit namespaces.Edit) error {
	patch, err := json.Marshal(map[string]any{"metadata": struct {
		namespaces.Edit
		ResourceVersion string `json:"resourceVersion"`
	}{edit, seen.ResourceVersion}})
	if err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: seen.Name}}
	if err := n.client.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("labelling namespace %s: %w", seen.Name, err)
	}
	n.Put(namespace)
	return nil
}

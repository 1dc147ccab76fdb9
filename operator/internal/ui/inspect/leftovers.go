package inspect

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
)

// Leftover is a namespace or an object that Stagger has kept instead of deleting it.
type Leftover struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Class     string `json:"class"`
	// Tenant is empty for what was shared.
	Tenant string `json:"tenant"`
	// KeptBecause is set for some namespaces.
	KeptBecause string `json:"keptBecause"`
}

// LeftoverSearch says where to look for what is left over.
type LeftoverSearch struct {
	Client client.Client
	// Class and Tenants narrow the search, unless they are empty.
	Class   string
	Tenants []string
	Kinds   []schema.GroupVersionKind
	// OnError is told of a kind that cannot be listed. Without it, any error but a refusal ends the search.
	OnError func(schema.GroupVersionKind, error)
}

// Leftovers are what a search has found, and Contexts those of the search's classes in every namespace.
type Leftovers struct {
	Namespaces, Objects []Leftover
	Contexts            []*v1alpha1.Context
}

// Find gives nothing to a user who may not list every Context, because all would seem to be left over.
func (s LeftoverSearch) Find(ctx context.Context) (found Leftovers, _ error) {
	// The namespaces come first, so that one for a new Context does not count as left over.
	var created corev1.NamespaceList
	if err := unlessForbidden(s.Client.List(ctx, &created, s.labelled(v1alpha1.ForClassLabel))); err != nil {
		return found, err
	}
	var named []client.ListOption
	if s.Class != "" {
		named = append(named, client.MatchingFields{"metadata.name": s.Class})
	}
	var classes v1alpha1.ControllerClassList
	if err := s.Client.List(ctx, &classes, named...); err != nil {
		return found, unlessForbidden(err)
	}
	var contexts v1alpha1.ContextList
	if err := s.Client.List(ctx, &contexts, named...); err != nil {
		return found, unlessForbidden(err)
	}
	inUse := map[client.ObjectKey]bool{}
	for _, class := range classes.Items {
		inUse[client.ObjectKey{Name: class.Name}] = true
	}
	found.Contexts = make([]*v1alpha1.Context, len(contexts.Items))
	for i := range contexts.Items {
		found.Contexts[i] = &contexts.Items[i]
		inUse[client.ObjectKeyFromObject(found.Contexts[i])] = true
	}
	for _, namespace := range created.Items {
		l := Leftover{
			Kind: v1alpha1.KindNamespace, Name: namespace.Name, Class: namespace.Labels[v1alpha1.ForClassLabel],
			Tenant:      namespace.Labels[v1alpha1.ForTenantLabel],
			KeptBecause: namespace.Annotations[namespaces.KeptAnnotation],
		}
		// A new tenant of the same name does not use a namespace that was kept for the old one.
		if used := inUse[l.owner()] && l.KeptBecause == ""; !used && s.wants(l) && namespace.DeletionTimestamp == nil {
			found.Namespaces = append(found.Namespaces, l)
		}
	}
	var err error
	found.Objects, err = s.findObjects(ctx, inUse)
	return found, err
}

func (s LeftoverSearch) findObjects(ctx context.Context, inUse map[client.ObjectKey]bool) (found []Leftover, _ error) {
	for _, kind := range s.Kinds {
		err := cache.EachMetadata(ctx, s.Client, kind, func(object *metav1.PartialObjectMetadata) bool {
			l := Leftover{
				Kind: object.Kind, Namespace: object.Namespace, Name: object.Name,
				Class:  object.Labels[v1alpha1.LeftOverLabel],
				Tenant: object.Annotations[v1alpha1.LeftOverTenantAnnotation],
			}
			// What a controller has made itself may be in use again for as long as that controller runs.
			mayBeUsed := inventory.OwnerOf(object.Labels).Class == "" &&
				(inUse[l.owner()] || len(object.OwnerReferences) > 0)
			if !mayBeUsed && object.DeletionTimestamp == nil && s.wants(l) {
				found = append(found, l)
			}
			return true
		}, s.labelled(v1alpha1.LeftOverLabel))
		if err != nil && s.OnError != nil {
			s.OnError(kind, err)
		} else if unlessForbidden(err) != nil {
			return nil, err
		}
	}
	return found, nil
}

func (l Leftover) owner() client.ObjectKey {
	return client.ObjectKey{Namespace: l.Tenant, Name: l.Class}
}

func (s LeftoverSearch) wants(l Leftover) bool {
	return len(s.Tenants) == 0 || slices.Contains(s.Tenants, l.Tenant)
}

// labelled selects by a label that names a class.
func (s LeftoverSearch) labelled(label string) client.ListOption {
	if s.Class != "" {
		return client.MatchingLabels{label: s.Class}
	}
	return client.HasLabels{label}
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

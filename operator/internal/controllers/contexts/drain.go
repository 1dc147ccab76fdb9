package contexts

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/kinds"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// readFinalizing lists the managed kinds until it has found enough objects with finalizers to name.
func (p *pass) readFinalizing(ctx context.Context, read action.ReadFinalizing) (*action.Finalizing, error) {
	served, unreadable, err := p.kindsToDrain(read)
	if err != nil {
		return nil, err
	}
	found := &action.Finalizing{}
	var forbidden []string
	for _, kind := range served {
		err := p.addFinalizing(ctx, kind, found)
		switch {
		case found.More:
			return found, nil
		case apierrors.IsNotFound(err) || meta.IsNoMatchError(err): // its CRD has just been deleted
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case apierrors.IsForbidden(err):
			forbidden = append(forbidden, p.resourceOf(kind))
		case err != nil:
			unreadable = append(unreadable, kind.GroupKind().String())
		}
	}
	found.Unreadable, found.Forbidden = policy.Some(append(unreadable, forbidden...)), policy.Some(forbidden)
	return found, nil
}

func (p *pass) kindsToDrain(
	read action.ReadFinalizing,
) (served []schema.GroupVersionKind, unreadable []string, _ error) {
	if len(read.Resources) > 0 {
		return kinds.Custom(p.Discovery, read.Resources)
	}
	return kinds.Managed(p.Discovery, read.Kinds)
}

// resourceOf names a kind as an RBAC rule does.
func (p *pass) resourceOf(kind schema.GroupVersionKind) string {
	mapping, err := p.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return kind.GroupKind().String()
	}
	return mapping.Resource.GroupResource().String()
}

func (p *pass) addFinalizing(ctx context.Context, kind schema.GroupVersionKind, found *action.Finalizing) error {
	return cache.EachMetadata(ctx, p.Client, kind, func(object *metav1.PartialObjectMetadata) bool {
		// Stagger's own finalizers go only after the drain, and what it has kept does not go at all.
		ofPackage := inventory.OwnerOf(object.Labels) == p.owner
		if len(object.Finalizers) == 0 ||
			object.Labels[v1alpha1.ContextLabel] != "" && slices.Contains(object.Finalizers, v1alpha1.DrainFinalizer) ||
			ofPackage && (p.isRecorded(kind, object.Name) ||
				object.Labels[v1alpha1.LeftOverLabel] != "" && object.DeletionTimestamp == nil) {
			return true
		}
		found.More = len(found.Objects) == policy.MaxNames
		if !found.More {
			found.Objects = append(found.Objects, inventory.RefOfMetadata(object))
		}
		return !found.More
	}, client.InNamespace(p.owner.Namespace))
}

func (p *pass) isRecorded(kind schema.GroupVersionKind, name string) bool {
	key := inventory.Key{GroupKind: kind.GroupKind(), Namespace: p.owner.Namespace, Name: name}
	return inventory.Index(p.observed.Record.Objects, key) >= 0
}

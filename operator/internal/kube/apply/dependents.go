package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/kinds"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// This file keeps the garbage collector from deleting data together with an object that Stagger deletes.

var claimKind = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")

// DataKinds are kept whenever a deleted object owns them, because Stagger could not make them again.
var DataKinds = []schema.GroupVersionKind{
	claimKind, corev1.SchemeGroupVersion.WithKind("Secret"), corev1.SchemeGroupVersion.WithKind("ConfigMap"),
}

// propagationFor lets everything outlive a built-in object without a namespace. Such an object can own
// anything in the cluster, and needs none of it to go.
func propagationFor(ref inventory.Ref) metav1.DeletionPropagation {
	if ref.Namespace == "" && !ref.IsCustom() {
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}

// keepDependents finds the data that the objects which are about to be deleted own, however
// indirectly, and takes it from its owners.
func (a *Applier) keepDependents(
	ctx context.Context, removal Removal, objects []*inventory.Live,
) (kept []inventory.Ref, _ error) {
	owners := &ownerSearch{Applier: a, goes: map[types.UID]bool{}}
	removed, namespaces, anyKind := sets.New[types.UID](), sets.New[string](), sets.New[string]()
	for _, live := range objects {
		// What asks to be kept may be of any kind. Roles and configuration, which many swaps remove,
		// are spared that search.
		if live.Keep || (!live.GrantsAccess() && !live.IsConfiguration()) {
			anyKind.Insert(live.Namespace)
		}
		owners.goes[live.UID] = !live.MustKeep() && !live.Terminating
		if !owners.goes[live.UID] {
			continue
		}
		removed.Insert(live.UID)
		if propagationFor(live.Ref) == metav1.DeletePropagationBackground {
			namespaces.Insert(live.Namespace)
		}
	}
	for _, namespace := range sets.List(namespaces) {
		candidates, err := a.listOwnedData(ctx, namespace, anyKind.Has(namespace))
		if err != nil {
			return kept, err
		}
		for _, object := range candidates {
			if removed.Has(object.UID) {
				continue
			}
			if disowned, err := owners.disown(ctx, removal, object); err != nil {
				return kept, fmt.Errorf("keeping %s: %w", inventory.RefOfMetadata(object), err)
			} else if disowned {
				kept = append(kept, inventory.RefOfMetadata(object))
			}
		}
	}
	return kept, nil
}

// listOwnedData gives the objects of a namespace, or of the cluster, that have an owner and must be kept.
// Without everyKind, which takes a request for each, it looks only at DataKinds.
func (a *Applier) listOwnedData(
	ctx context.Context, namespace string, everyKind bool,
) (found []*metav1.PartialObjectMetadata, _ error) {
	searched := slices.Clone(DataKinds)
	if everyKind {
		// An API that is down must not hold up every deletion, and the garbage collector cannot reach it either.
		served, _, err := kinds.Deletable(a.apis, namespace != "")
		if err != nil {
			return nil, err
		}
		searched = append(searched, slices.DeleteFunc(served, func(kind schema.GroupVersionKind) bool {
			return slices.Contains(DataKinds, kind)
		})...)
	}
	for _, kind := range searched {
		isData := slices.Contains(DataKinds, kind)
		err := cache.EachMetadata(ctx, a.client, kind, func(object *metav1.PartialObjectMetadata) bool {
			if len(object.OwnerReferences) > 0 &&
				(isData || inventory.RefOfMetadata(object).HoldsData() || inventory.AsksToBeKept(object.Annotations)) {
				found = append(found, object)
			}
			return true
		}, client.InNamespace(namespace))
		if err != nil && (isData || ctx.Err() != nil) {
			return nil, fmt.Errorf("looking for %s objects that would go with their owner: %w", kind.Kind, err)
		}
	}
	return found, nil
}

// ownerSearch follows owner references upwards.
type ownerSearch struct {
	*Applier
	// goes says of each object that has been looked at whether it goes with the removal.
	goes map[types.UID]bool
}

// disown takes the owners that go out of an object. It reports whether that has left it without any.
func (s *ownerSearch) disown(ctx context.Context, removal Removal, object *metav1.PartialObjectMetadata) (bool, error) {
	affected := false
	for _, owner := range object.OwnerReferences {
		goes, err := s.ownerGoes(ctx, object.Namespace, owner)
		if goes && owner.Kind == inventory.StatefulSet.Kind && inventory.RefOfMetadata(object).HoldsData() {
			err = s.retainClaims(ctx, object.Namespace, owner)
		}
		if err != nil {
			return false, err
		}
		affected = affected || goes
	}
	if !affected {
		return false, nil
	}
	// A StatefulSet's controller now changes its claims too, and a later search would no longer find them.
	var staying []metav1.OwnerReference
	live := object.DeepCopy()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		staying = slices.DeleteFunc(slices.Clone(live.OwnerReferences), func(owner metav1.OwnerReference) bool {
			return s.goes[owner.UID]
		})
		metadata := map[string]any{}
		if len(staying) == 0 {
			metadata = leftOverMarks(removal)
		}
		metadata["resourceVersion"], metadata["ownerReferences"] = live.ResourceVersion, staying
		err := s.patchMetadata(ctx, object.DeepCopy(), metadata)
		if apierrors.IsConflict(err) {
			live = &metav1.PartialObjectMetadata{TypeMeta: object.TypeMeta}
			return cmp.Or(s.client.Get(ctx, client.ObjectKeyFromObject(object), live), err)
		}
		return err
	})
	return len(staying) == 0, client.IgnoreNotFound(err)
}

func (s *ownerSearch) ownerGoes(ctx context.Context, namespace string, owner metav1.OwnerReference) (bool, error) {
	if goes, known := s.goes[owner.UID]; known {
		return goes, nil
	}
	s.goes[owner.UID] = false // owners may form a circle
	// What a pod owns is meant to end with it. A leader's lock that outlived its pod would block every later one.
	if owner.APIVersion == "v1" && owner.Kind == "Pod" {
		return false, nil
	}
	var object client.Object
	err := s.inServedVersion(inventory.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind},
		func(ref inventory.Ref) error {
			object, _ = cache.Metadata(ref.GVK())
			return s.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: owner.Name}, object)
		})
	if err != nil || object.GetUID() != owner.UID {
		return false, ignoreMissing(err)
	}
	for _, next := range object.GetOwnerReferences() {
		if goes, err := s.ownerGoes(ctx, namespace, next); goes || err != nil {
			s.goes[owner.UID] = goes
			return goes, err
		}
	}
	return false, nil
}

// retainClaims keeps the StatefulSet's controller from making it the claims' owner again before it is gone.
func (s *ownerSearch) retainClaims(ctx context.Context, namespace string, set metav1.OwnerReference) error {
	if set.APIVersion != "apps/v1" {
		return nil
	}
	return client.IgnoreNotFound(s.merge(ctx,
		named(inventory.Ref{APIVersion: set.APIVersion, Kind: set.Kind, Namespace: namespace, Name: set.Name}),
		map[string]any{
			"spec": map[string]any{
				"persistentVolumeClaimRetentionPolicy": map[string]any{"whenDeleted": "Retain", "whenScaled": "Retain"},
			},
		}))
}

package apply

import (
	"context"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// This file is about the claims that Kubernetes makes from a StatefulSet's templates. They are in no
// package and have no owner, and any later StatefulSet of the same name mounts them.

// claimsOf makes no request for a StatefulSet without templates.
func (a *Applier) claimsOf(
	ctx context.Context, set *unstructured.Unstructured,
) (claims []*metav1.PartialObjectMetadata, _ error) {
	found, _, _ := unstructured.NestedFieldNoCopy(set.Object, "spec", "volumeClaimTemplates")
	templates, _ := found.([]any)
	var names []*regexp.Regexp
	for _, template := range templates {
		fields, _ := template.(map[string]any)
		name, _, _ := unstructured.NestedString(fields, "metadata", "name")
		names = append(names, regexp.MustCompile("^"+regexp.QuoteMeta(name+"-"+set.GetName())+`-\d+$`))
	}
	if len(names) == 0 {
		return nil, nil
	}
	err := cache.EachMetadata(ctx, a.client, claimKind, func(claim *metav1.PartialObjectMetadata) bool {
		if slices.ContainsFunc(names, func(name *regexp.Regexp) bool { return name.MatchString(claim.Name) }) {
			claims = append(claims, claim)
		}
		return true
	}, client.InNamespace(set.GetNamespace()))
	return claims, err
}

// leaveClaims marks those of a StatefulSet that is being removed as left over.
func (a *Applier) leaveClaims(
	ctx context.Context, removal Removal, live *inventory.Live,
) (kept []inventory.Ref, _ error) {
	if live.Key().GroupKind != inventory.StatefulSet {
		return nil, nil
	}
	set, err := a.Read(ctx, live.Ref)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	claims, err := a.claimsOf(ctx, set)
	for _, claim := range claims {
		if claim.Labels[v1alpha1.LeftOverLabel] != "" {
			continue
		}
		if err := a.patchMetadata(ctx, claim.DeepCopy(), leftOverMarks(removal)); client.IgnoreNotFound(err) != nil {
			return kept, err
		}
		kept = append(kept, inventory.RefOfMetadata(claim))
	}
	return kept, err
}

// takeBackClaims is for a StatefulSet that comes back. It refuses one that would mount another tenant's volume.
func (a *Applier) takeBackClaims(ctx context.Context, request Request) error {
	if request.Entry.Key().GroupKind != inventory.StatefulSet {
		return nil
	}
	claims, err := a.claimsOf(ctx, request.Manifest)
	for _, claim := range claims {
		live := reduce(claimKind, claim)
		if obstacle := request.Ownership.InheritsFromAnotherTenant(live, request.Tenant); obstacle != nil {
			return obstacle
		}
		if live.LeftOver && !request.DryRun {
			if err := a.patchMetadata(ctx, claim, withoutLeftOverMarks(live)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return err
}

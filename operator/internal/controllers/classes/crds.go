package classes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// maxRefusals bounds how many harmful changes one refusal names.
const maxRefusals = 5

// planCRDs gives the CRDs to write, once each has been compared with the live one.
func (p *pass) planCRDs(ctx context.Context, from shared.Version, crds []shared.CRD) (writes []sharedWrite, _ error) {
	var harms []string
	for _, crd := range crds {
		entry, inPlace := p.recorded(inventory.Object{
			Ref:  inventory.Ref{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: inventory.CRD.Kind, Name: crd.Name},
			Hash: crd.Hash(),
		})
		if inPlace {
			continue
		}
		live, err := p.liveShared(ctx, entry.Ref)
		if err != nil {
			return nil, err
		}
		write := sharedWrite{entry: entry, live: live, claim: p.claim(), manifest: func() (*unstructured.Unstructured, error) {
			return crd.Manifest(p.class.Name, policy.Package(p.class))
		}}
		if live == nil {
			writes = append(writes, write)
			continue
		}

		ofPackage := live.Managed && live.Package == policy.Package(p.class)
		order := channel.Compare(live.Version, crd.Version)
		if ofPackage && (order > 0 || (order == 0 && live.Owner != write.claim.Owner && live.Owner.Class != "")) {
			p.enterShared(entry, apply.Result{Live: live, Borrowed: true}) // the highest version wins
			continue
		}
		current, next, err := p.bothForms(ctx, crd.CRD)
		if err != nil {
			return nil, err
		}
		if !ofPackage && !write.claim.Covers(entry, live) {
			if err := p.canBorrow(current, next, live); err != nil {
				return nil, err
			}
			p.enterShared(entry, apply.Result{Live: live, Borrowed: true})
			continue
		}
		found, err := p.harmsOf(ctx, current, next, crd.Version)
		if err != nil {
			return nil, err
		}
		if harms = append(harms, found...); len(harms) >= maxRefusals {
			break
		}
		if ofPackage {
			write.claim.Owner = live.Owner
		}
		if len(p.class.Spec.Ignore) > 0 {
			manifest, _ := write.manifest() // bothForms has read the same bytes
			write.ignored = render.IgnoredPaths(p.class, from.Template, render.Tenant{}, manifest)
		}
		writes = append(writes, write)
	}
	if len(harms) > 0 {
		return nil, &inventory.Refusal{Reason: v1alpha1.ReasonCRDChangeRefused, Message: strings.Join(harms[:min(len(harms), maxRefusals)], " ")}
	}
	return writes, nil
}

func (p *pass) bothForms(ctx context.Context, crd render.CRD) (current, next *apiextensionsv1.CustomResourceDefinition, _ error) {
	current = &apiextensionsv1.CustomResourceDefinition{}
	if err := p.Client.Get(ctx, types.NamespacedName{Name: crd.Name}, current); err != nil {
		return nil, nil, err
	}
	next, err := decodeCRD(crd)
	return current, next, err
}

func decodeCRD(crd render.CRD) (*apiextensionsv1.CustomResourceDefinition, error) {
	decoded := &apiextensionsv1.CustomResourceDefinition{}
	if err := json.Unmarshal(crd.JSON, decoded); err != nil {
		return nil, &inventory.Refusal{Reason: v1alpha1.ReasonInvalidPackage, Message: fmt.Sprintf("CRD %s: %v", crd.Name, err)}
	}
	return decoded, nil
}

// canBorrow refuses somebody else's CRD that lacks something which the package's has.
func (p *pass) canBorrow(existing, wanted *apiextensionsv1.CustomResourceDefinition, live *inventory.Live) error {
	for _, change := range crdcheck.Compare(wanted, existing) {
		if takesAway(change) && !slices.Contains(p.class.Spec.AcceptCRDChanges, change.ID) {
			refusal := p.claim().Conflict(live)
			refusal.Message = fmt.Sprintf("%s exists, is somebody else's, and lacks what the package's has (%s); upgrade it, or set adopt: true on the class and annotate it %s=%s",
				live.Ref, change.ID, v1alpha1.AdoptAnnotation, p.class.Name)
			return refusal
		}
	}
	return nil
}

// takesAway reports whether a change breaks a controller that was written for the form before it.
func takesAway(change crdcheck.Change) bool {
	return slices.Contains([]crdcheck.Type{crdcheck.ServedVersionDropped, crdcheck.FieldRemoved, crdcheck.FieldRetyped, crdcheck.ScopeChanged}, change.Type)
}

// awaitEstablished holds back the objects and controllers that need the new CRDs.
func (p *pass) awaitEstablished(ctx context.Context, created []sharedWrite) error {
	const interval, patience = 50 * time.Millisecond, time.Minute
	for _, write := range created {
		var crd apiextensionsv1.CustomResourceDefinition
		err := wait.PollUntilContextTimeout(ctx, interval, patience, true, func(ctx context.Context) (bool, error) {
			if err := p.Client.Get(ctx, types.NamespacedName{Name: write.entry.Name}, &crd); err != nil {
				return false, err
			}
			if apihelpers.IsCRDConditionFalse(&crd, apiextensionsv1.NamesAccepted) {
				return false, &inventory.Refusal{Reason: v1alpha1.ReasonConflict, Message: fmt.Sprintf("CRD %s: %s; rename one of the two",
					crd.Name, apihelpers.FindCRDCondition(&crd, apiextensionsv1.NamesAccepted).Message)}
			}
			return apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for CRD %s: %w", write.entry.Name, err)
		}
	}
	return nil
}

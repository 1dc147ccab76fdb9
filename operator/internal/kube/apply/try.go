package apply

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// This file makes the requests with which a package's webhooks are tested. None of them changes anything.

// Resources gives what the cluster serves, each in its preferred version. An API that is down is left out.
func (a *Applier) Resources() (resources []metav1.APIResource, _ error) {
	lists, err := discovery.ServerPreferredResources(a.apis)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			resource.Group, resource.Version = kind.Group, kind.Version
			resources = append(resources, resource)
		}
	}
	// Discovery answers in no fixed order.
	slices.SortFunc(resources, func(a, b metav1.APIResource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	return resources, nil
}

// TryUpdate is the dry run of an update that changes nothing. Admission sees it like any other.
func (a *Applier) TryUpdate(ctx context.Context, ref inventory.Ref) error {
	return a.client.Patch(ctx, named(ref), client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
}

// TryCreate is the dry run of a create. The name may be taken, which shows only after admission.
func (a *Applier) TryCreate(ctx context.Context, object *unstructured.Unstructured) error {
	fresh := whole(inventory.RefOf(object))
	for field, content := range object.DeepCopy().Object {
		if field != "metadata" && field != "status" {
			fresh.Object[field] = content
		}
	}
	fresh.SetLabels(object.GetLabels())
	fresh.SetAnnotations(object.GetAnnotations())
	return client.IgnoreAlreadyExists(a.client.Create(ctx, fresh, client.DryRunAll))
}

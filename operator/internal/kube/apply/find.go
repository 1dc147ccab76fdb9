package apply

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// FindShared searches every kind for the shared objects that Stagger wrote for a class. That takes
// a request for each kind, so it is only for a class that has lost its record.
func (a *Applier) FindShared(ctx context.Context, class string) (found []*inventory.Live, _ error) {
	// An API that is down is skipped, since it may be waiting for this very class to repair it.
	lists, err := discovery.ServerPreferredResources(a.apis)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	for _, served := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "patch"}}, lists) {
		for _, resource := range served.APIResources {
			kind := schema.FromAPIVersionAndKind(served.GroupVersion, resource.Kind)
			ref := inventory.Ref{APIVersion: served.GroupVersion, Kind: resource.Kind}
			_, list := cache.Metadata(kind)
			if err := a.client.List(ctx, list, client.MatchingLabels{v1alpha1.ClassLabel: class}); ignoreMissing(err) != nil && !ref.IsCustom() {
				return nil, fmt.Errorf("searching for %s objects: %w", kind.Kind, err)
			}
			for i := range list.Items {
				live := reduce(kind, &list.Items[i])
				if live.Managed && live.Package != "" && live.Owner == (inventory.Owner{Class: class}) {
					found = append(found, live)
				}
			}
		}
	}
	return found, nil
}

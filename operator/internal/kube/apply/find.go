package apply

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	for _, served := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "patch"}},
		lists) {
		for _, resource := range served.APIResources {
			kind := schema.FromAPIVersionAndKind(served.GroupVersion, resource.Kind)
			err := cache.EachMetadata(ctx, a.client, kind, func(object *metav1.PartialObjectMetadata) bool {
				live := reduce(kind, object)
				if live.Managed && live.Package != "" && live.Owner == (inventory.Owner{Class: class}) {
					found = append(found, live)
				}
				return true
			}, client.MatchingLabels{v1alpha1.ClassLabel: class})
			if ignoreMissing(err) != nil && !inventory.IsCustomGroup(kind.Group) {
				return nil, fmt.Errorf("searching for %s objects: %w", kind.Kind, err)
			}
		}
	}
	return found, nil
}

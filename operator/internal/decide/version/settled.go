package version

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// WhyNoPin says why an exact pin would stall even once every rollout of the class is over, or gives nil.
// It needs only the source's listing, so that a preview can apply the operator's rules.
func WhyNoPin(class *v1alpha1.ControllerClass, listing record.Catalog, version string) *conditions.Obstacle {
	settled := &record.Class{Catalog: listing}
	r := NewResolver(class, settled, policy.Tenant{}, nil)
	listed := r.listed()
	slices.SortFunc(listed, channel.Compare)
	for _, id := range slices.Compact(listed) {
		change := record.Change{Kind: record.ChangeVersion, ID: id}
		settled.Versions = append(settled.Versions, record.Release{Change: change, Offered: true, Complete: true})
	}
	// What only waits, as for the package to be fetched, is over by then.
	if obstacle := r.resolveExact(version).Obstacle; obstacle.Stalls() {
		return obstacle
	}
	return nil
}

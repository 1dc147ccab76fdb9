package version

import (
	"fmt"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// NotProved says why the Context waits with a change that is in its first soak, or gives nil for the canary.
func (r Resolver) NotProved(release record.Release) *conditions.Obstacle {
	switch stage := release.FirstSoak; {
	case stage.IsCanary(r.namespace):
		return nil
	case stage.Unproved:
		return r.needsApproval(release.ID, stage.Wave)
	}
	return conditions.Waiting(v1alpha1.ReasonWaitingForWave,
		fmt.Sprintf("%s is tried in one other namespace first", release.Change))
}

// passesOver says why a release that has reached the Context's wave is no option yet. A Context that runs
// waits for a canary at the planner's gate instead, so that it takes a version and settings with one restart.
func (r Resolver) passesOver(release record.Release) *conditions.Obstacle {
	if !release.InFirstSoak(r.waves[r.wave].Name) || r.takesUnproved ||
		(r.applied != "" && !release.FirstSoak.Unproved) {
		return nil
	}
	return r.NotProved(release)
}

// orUnproved gives a Resolver for a new Context that has nothing else to start on.
func (r Resolver) orUnproved() Resolver {
	r.takesUnproved = r.applied == ""
	return r
}

// SharedOnTrial is the obstacle while the shared objects that a change needs have not passed their checks.
func SharedOnTrial(class string) *conditions.Obstacle {
	return conditions.Waiting(v1alpha1.ReasonWaitingForShared,
		"waiting for the shared Jobs and webhooks of class "+class+" to pass their checks")
}

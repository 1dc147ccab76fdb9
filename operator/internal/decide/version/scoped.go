package version

import (
	"fmt"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// NotReleased says why a scoped change has not reached the Context's wave, or gives nil if it has.
func (r Resolver) NotReleased(change record.Change) *conditions.Obstacle {
	release, wave := r.state.ScopedRelease(change.ID), r.waves[r.wave]
	switch {
	case r.state.Halted(change.ID):
		message := fmt.Sprintf("%s is halted for the class; ask an admin to undo it or to retry it", change)
		return &conditions.Obstacle{Reason: v1alpha1.ReasonHalted, Message: message, Waits: true, Change: change.ID}
	case release != nil && release.HasReached(wave.Name):
		return nil
	}
	if release != nil && policy.AsksApproval(wave, *release) && !policy.Approved(r.class, wave.Name, change.ID) {
		return r.needsApproval(change.ID, wave.Name)
	}
	return conditions.Waiting(v1alpha1.ReasonWaitingForWave,
		fmt.Sprintf("%s has not reached wave %s yet", change, wave.Name))
}

package shared

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// borrowedFingerprint is what is recorded of an object that a class uses but does not write. It is
// empty for one that no class has written, which no watch shows.
func borrowedFingerprint(live *inventory.Live) string {
	if live.Owner.Class == "" {
		return ""
	}
	return live.Content
}

// drifted reports whether a recorded object needs another look. live is nil if no watch shows it.
func (p *planner) drifted(object inventory.Object, live *inventory.Live) bool {
	switch {
	case object.Key().GroupKind == inventory.Job:
		return false // a repair would run it again
	case object.Borrowed:
		return object.Fingerprint != "" && (live == nil || live.Content != object.Fingerprint)
	}
	// Deleting a CRD or a Namespace takes time that no repair can shorten.
	return live == nil || (live.Terminating && !object.HoldsData()) || live.LeftOver ||
		live.Fingerprint != object.Fingerprint || live.Owner != p.owner()
}

// notReady names the first shared workload that is not ready, leaving out those that are only kept
// for other versions. Once a version's workloads have all been ready, one available pod of each is
// enough, so that an autoscaler or a node's drain does not hold up swaps.
func notReady(state record.Shared, live map[inventory.Key]*inventory.Live) string {
	for _, object := range state.Objects {
		if object.Workload == nil || object.Prune {
			continue
		}
		workload := live[object.Key()]
		switch {
		case workload == nil && object.Borrowed:
		case workload == nil:
			return fmt.Sprintf("%s does not exist", object.Ref)
		case state.From == state.Good && (workload.Scale.Available > 0 || workload.Scale.Replicas == 0):
		case workload.Scale.Failure != "":
			return fmt.Sprintf("%s cannot create its pod: %s", object.Ref, workload.Scale.Failure)
		case !workload.Scale.Rolled(max(1, object.Workload.Replicas)):
			return fmt.Sprintf("%s is not ready; see its pods", object.Ref)
		}
	}
	return state.Postponed
}

// worthRetrying reports whether something was refused that can be cured without any change to the
// class or its source.
func worthRetrying(state record.Shared) bool {
	curable := func(obstacle *conditions.Obstacle) bool {
		return obstacle != nil && !slices.Contains([]string{
			v1alpha1.ReasonInvalidPackage, v1alpha1.ReasonVersionNotFound, v1alpha1.ReasonRolloutHeld,
			v1alpha1.ReasonFieldConflict, v1alpha1.ReasonCopiesNotIsolated,
		}, obstacle.Reason)
	}
	for _, obstacle := range state.Refused {
		if curable(obstacle) {
			return true
		}
	}
	return curable(state.Trouble) || state.Postponed != "" || state.Finalizing != "" || state.Provisional
}

// callersLast orders the objects that make the API server call a workload after all others.
func callersLast(a, b inventory.Ref) int {
	rank := func(ref inventory.Ref) int {
		if isCaller(ref) {
			return 1
		}
		return 0
	}
	return rank(a) - rank(b)
}

func isCaller(ref inventory.Ref) bool {
	group := ref.GVK().Group
	return group == "admissionregistration.k8s.io" || group == "apiregistration.k8s.io"
}

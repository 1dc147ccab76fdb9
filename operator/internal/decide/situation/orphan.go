package situation

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// StandIn gives the Context to plan with for a record that has lost its own. It is being deleted
// if the lost one was, or if the class is.
func StandIn(
	owner inventory.Owner, stored *record.Context, class *v1alpha1.ControllerClass, now time.Time,
) *v1alpha1.Context {
	standIn := &v1alpha1.Context{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:  owner.Namespace,
			Name:       owner.Class,
			Finalizers: []string{v1alpha1.Finalizer},
		},
	}
	if (stored != nil && stored.Removing) || (class != nil && class.DeletionTimestamp != nil) {
		standIn.DeletionTimestamp, standIn.Spec.DeletionPolicy = &metav1.Time{Time: now}, v1alpha1.DeletionPolicyAbandon
	}
	return standIn
}

// orphanStops is true for an orphan that has stopped, since nobody is left to ask for a start, and
// for one on an excluded version, since nobody is left to swap it for.
func (s *Situation) orphanStops() bool {
	if !s.Orphan || s.Record == nil || s.Deleting {
		return false
	}
	if s.WasStopped() || s.Class == nil {
		return s.WasStopped()
	}
	return policy.Excludes(s.Class, s.Record.Revision.Version)
}

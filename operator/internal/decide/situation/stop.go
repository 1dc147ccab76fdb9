package situation

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// WasStopped reports whether Stagger has stopped the controller and not started it since.
func (s *Situation) WasStopped() bool { return s.Record != nil && s.Record.Stop != nil }

func (s *Situation) whyStopped() *conditions.Obstacle {
	notRunning := s.WasStopped() || (s.Record == nil && len(s.Workloads) == 0)
	if s.Class != nil {
		selected, err := policy.Selects(s.Class, s.Tenant())
		if err != nil && notRunning {
			// Until the selector can be read, nobody knows that this namespace may start.
			return &conditions.Obstacle{Reason: v1alpha1.ReasonInvalidClass, ByAdmin: true,
				Message: "the namespaceSelector of class " + s.Class.Name +
					" cannot be read, and nothing starts until an admin corrects it"}
		}
		if err == nil && !selected {
			return &conditions.Obstacle{Reason: v1alpha1.ReasonNamespaceNotSelected, ByAdmin: true,
				Message: "the namespaceSelector of class " + s.Class.Name +
					" does not select this namespace; ask an admin to label the namespace, or delete the Context"}
		}
	}
	switch {
	case s.Gate.Stop != nil:
		return s.Gate.Stop
	case s.orphanStops():
		return &conditions.Obstacle{Reason: v1alpha1.ReasonPaused, Message: "its Context is gone"}
	case s.Class == nil && s.stoppedByStagger() && (!s.WasStopped() || !s.Record.Stop.ResumesWithoutClass):
		// The class may have taken a pause with it.
		return &conditions.Obstacle{Reason: v1alpha1.ReasonClassNotFound, ByAdmin: true,
			Message: "ControllerClass " + s.Context.Name + " is gone, and a stopped controller does not start " +
				"without it; ask an admin to create the class again"}
	case notRunning:
		return s.Gate.BrokenWindow
	}
	return nil
}

// ResumesWithoutClass reports whether the present stop can end even if the class is gone by then. An
// admin's causes come before the tenant's, so the tenant's is the cause only if the class has none.
func (s *Situation) ResumesWithoutClass() bool {
	switch {
	case s.Class != nil:
		return !s.Stop.ByAdmin
	case s.WasStopped():
		return s.Record.Stop.ResumesWithoutClass
	}
	return s.Stop.Reason != v1alpha1.ReasonClassNotFound
}

// stoppedByStagger is also true between the scale-down of a stop and its note in the record.
func (s *Situation) stoppedByStagger() bool {
	if s.Record == nil || s.WasStopped() {
		return s.WasStopped()
	}
	onItsWayUp := s.Record.Sleep != nil || s.Record.LastWakeUp != nil || s.Attempt().NotYetReady() || s.RestartPending()
	return !onItsWayUp && !s.Record.Removing && slices.ContainsFunc(s.Workloads, func(w inventory.Workload) bool {
		return w.Live != nil && w.AtZero() && w.Live.Scale.ScaledBy == "" && w.Workload.Replicas > 0
	})
}

// PublishedPaused reports whether status says Paused=True.
func (s *Situation) PublishedPaused() bool {
	return meta.IsStatusConditionTrue(s.Context.Status.Conditions, v1alpha1.ConditionPaused)
}

// PublishedSleeping reports whether status says Sleeping=True.
func (s *Situation) PublishedSleeping() bool {
	return meta.IsStatusConditionTrue(s.Context.Status.Conditions, v1alpha1.ConditionSleeping)
}

// Untried reports whether the record's revision was taken during a sleep and has had no pod yet. No
// controller falls asleep once an attempt has started.
func (s *Situation) Untried() bool { return s.Attempt() != nil && s.Record.Sleep != nil }

// Package situation has what was observed about one Context, and what follows from that directly:
// its workloads and their health, whether it is meant to run, and where it is headed. It is pure.
package situation

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Situation is what was observed, and what follows from it directly. Nobody changes it.
type Situation struct {
	Observed
	Now       time.Time
	Ownership inventory.Ownership

	// Deleting is true for a Context that is being deleted, or whose namespace is.
	Deleting bool
	// Unrecorded are the objects that Stagger wrote for the Context and that its record lacks.
	Unrecorded []inventory.Object
	// Workloads are those that are Stagger's, with what is known of each.
	Workloads []inventory.Workload
	// Stop says what keeps the controller from running, and Unadopted why the copy may not use its namespace.
	Stop, Unadopted *conditions.Obstacle
	Mode            Mode
	// SleepRule is when the class lets this controller sleep.
	SleepRule policy.SleepRule
	// Choice is where the Context is headed.
	Choice Choice
}

// Of works out a situation.
func Of(observed Observed, now time.Time) *Situation {
	s := &Situation{Observed: observed, Now: now}
	s.Ownership = inventory.Ownership{
		Owner: inventory.Owner{Class: s.Context.Name, Namespace: s.Context.Namespace},
		Adopt: s.Class != nil && s.Class.Spec.Adopt,
	}
	s.Deleting = s.Context.DeletionTimestamp != nil || s.NamespaceEnding()
	s.Unrecorded = s.findUnrecorded()
	s.Workloads = s.findWorkloads()
	s.Stop, s.Unadopted = s.whyStopped(), s.whyUnadopted()
	s.Mode = s.chooseMode()
	s.SleepRule = policy.Sleep(s.Class, s.Tenant())
	s.Choice = s.choose()
	return s
}

// NamespaceEnding reports whether the tenant's namespace is being deleted.
func (s *Situation) NamespaceEnding() bool { return s.Namespace.GetDeletionTimestamp() != nil }

// Tenant gives the namespace as the class's filters see it.
func (s *Situation) Tenant() policy.Tenant {
	return policy.Tenant{Namespace: s.Context.Namespace, Labels: s.Namespace.GetLabels()}
}

// Attempt is nil if there is none.
func (s *Situation) Attempt() *record.Attempt {
	if s.Record == nil {
		return nil
	}
	return s.Record.Attempt
}

// LiveOf gives the freshest view of an object, or nil if it is not known to exist.
func (s *Situation) LiveOf(key inventory.Key) *inventory.Live {
	if live := s.Live[key]; live != nil {
		return live
	}
	return s.Facts.Found[key]
}

// Manages gives the kinds that a Context's controller reconciles, or nil while they are not known.
func Manages(class *v1alpha1.ControllerClass, stored *record.Context) []v1alpha1.ManagedKind {
	switch listed := ListedByClass(class, stored); {
	case listed != nil:
		return listed
	case stored == nil || stored.Rebuilding() && stored.Manages == nil:
		return nil
	case stored.Manages == nil:
		return []v1alpha1.ManagedKind{}
	}
	return stored.Manages
}

// ListedByClass gives the class's own list of managed kinds, which the record keeps for when the class
// is gone. It is nil if the class has none, and empty if the class says that there are no such kinds.
func ListedByClass(class *v1alpha1.ControllerClass, stored *record.Context) []v1alpha1.ManagedKind {
	switch {
	case class != nil:
		return class.Spec.Manages
	case stored != nil:
		return stored.ClassManages
	}
	return nil
}

// ReconcileToken is the value of the reconcile annotation.
func (s *Situation) ReconcileToken() string {
	const maxLength = 256 // status echoes it
	token := []rune(s.Context.Annotations[v1alpha1.ReconcileAnnotation])
	return string(token[:min(len(token), maxLength)])
}

// FailedAttempt gives the outcome of an attempt that has failed and cannot go back.
func (s *Situation) FailedAttempt() *record.Outcome {
	if !s.Attempt().HasFailed() {
		return nil
	}
	return s.Record.Outcomes.Of(s.Attempt().Change.ID)
}

// SwapReason names what the Context is doing while it is on its way up.
func (s *Situation) SwapReason() string {
	switch attempt := s.Attempt(); {
	case !attempt.NotYetReady():
		if s.RestartPending() {
			return v1alpha1.ReasonSwapping
		}
		return v1alpha1.ReasonStarting
	case attempt.Change.Kind == record.ChangeFirstStart:
		return v1alpha1.ReasonStarting
	case attempt.IsRollback():
		return v1alpha1.ReasonRollingBack
	}
	return v1alpha1.ReasonSwapping
}

package situation

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// HasOwnNamespace is false too once the tenant's namespace is gone, since nothing is left to compare with.
func (s *Situation) HasOwnNamespace() bool {
	return s.Class != nil && policy.NamespacePerCopy(s.Class) && s.OwnNamespace != nil && s.Namespace.GetUID() != ""
}

// whyUnadopted says why the copy may not use its namespace, which may hold somebody else's keys.
func (s *Situation) whyUnadopted() *conditions.Obstacle {
	if !s.HasOwnNamespace() || namespaces.BelongsTo(s.OwnNamespace, s.Namespace) || s.ranBeforeAdoption() {
		return nil
	}
	name, why := s.OwnNamespace.Name, "Stagger did not create it for this Context"
	switch owner, ofCopy := namespaces.OwnerOf(s.OwnNamespace); {
	case !ofCopy && s.packageCreatedNamespace():
		return nil
	case owner.Namespace != s.Context.Namespace || !ofCopy:
	case s.OwnNamespace.DeletionTimestamp != nil || s.OwnNamespace.Annotations[namespaces.KeptAnnotation] == "":
		return conditions.Waiting(v1alpha1.ReasonStarting, fmt.Sprintf(
			"waiting for the controller's namespace %s to be deleted, because it is that of an earlier "+
				"namespace called %s", name, s.Context.Namespace))
	default:
		why = "it was that of an earlier namespace called " + s.Context.Namespace
	}
	return conditions.Stall(v1alpha1.ReasonNamespaceNotAdopted, fmt.Sprintf(
		"the controller's namespace %[1]s may hold somebody else's keys, because %[2]s; an admin can delete it, "+
			"or hand it to this tenant by setting adopt: true on the class and running: "+
			"kubectl annotate namespace %[1]s %[3]s=%[4]s",
		name, why, v1alpha1.AdoptAnnotation, s.Class.Name))
}

// PredatesAdoption is true for a record from when a plain package used whatever namespace it found.
func (s *Situation) PredatesAdoption() bool {
	return s.Record != nil && s.Record.NamespaceUnchecked && policy.Format(s.Class) == channel.Plain
}

// ranBeforeAdoption is true if such a record's controller is in the namespace already.
func (s *Situation) ranBeforeAdoption() bool {
	return s.PredatesAdoption() && slices.ContainsFunc(s.Record.Objects, func(object inventory.Object) bool {
		return object.Applied && object.Namespace == s.ControllerNamespace
	})
}

// packageCreatedNamespace is true for a package that ships its own Namespace, once Stagger has applied that.
func (s *Situation) packageCreatedNamespace() bool {
	if s.Record == nil {
		return false
	}
	key := inventory.Key{GroupKind: inventory.Namespace, Name: s.ControllerNamespace}
	i, live := inventory.Index(s.Record.Objects, key), s.LiveOf(key)
	return i >= 0 && live != nil && live.Managed && live.Owner == s.Ownership.Owner && s.Record.Objects[i].Applied
}

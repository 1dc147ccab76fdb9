// Package cleanup decides what becomes of a copy's namespace once its tenant's namespace is gone. This
// is the one case in which Stagger deletes a namespace. It is pure.
package cleanup

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Delay gives a person or a restore time to notice that a tenant's namespace went by mistake.
const Delay = time.Hour

// Observed is what the decision rests on.
type Observed struct {
	// Namespace is a copy's own, and Tenant the namespace that now has its tenant's name, or nil.
	Namespace, Tenant *metav1.ObjectMeta
	// Class is nil if it is gone.
	Class *v1alpha1.ControllerClass
	// HasContext is true if Tenant has a Context whose controller would run in Namespace.
	HasContext bool
}

// Decision has at most one of its fields set.
type Decision struct {
	// NoteGone asks for the time to be written on the namespace.
	NoteGone bool
	// WaitUntil is when to decide again.
	WaitUntil time.Time
	// Keep says why the namespace stays, whatever it holds.
	Keep string
	// DeleteIfEmpty is true if only its content can still keep it.
	DeleteIfEmpty bool
}

// Decide gives the zero Decision for a namespace that is in use, or that is no copy's.
func Decide(seen Observed, now time.Time) Decision {
	live := seen.Namespace
	_, ofCopy := namespaces.OwnerOf(live)
	if !ofCopy || live.DeletionTimestamp != nil || (seen.Tenant != nil && namespaces.BelongsTo(live, seen.Tenant)) {
		return Decision{}
	}
	if seen.Class != nil {
		if suspension := suspend.Read(seen.Class.Annotations, v1alpha1.SuspendAnnotation, now); suspension.Active {
			return Decision{WaitUntil: suspension.Until}
		}
	}
	switch {
	case live.Labels[namespaces.RestoreLabel] != "":
		return Decision{Keep: "it was restored from a backup"}
	case inventory.AsksToBeKept(live.Annotations):
		return Decision{Keep: "it is annotated " + inventory.ResourcePolicyAnnotation + ": keep"}
	case live.Annotations[v1alpha1.AdoptAnnotation] != "":
		return Decision{Keep: "it is offered for adoption"}
	case seen.Tenant != nil && seen.HasContext:
		return Decision{DeleteIfEmpty: true}
	}
	gone, err := time.Parse(time.RFC3339, live.Annotations[namespaces.TenantGoneAnnotation])
	switch due := gone.Add(Delay); {
	case err != nil:
		return Decision{NoteGone: true}
	case now.Before(due):
		return Decision{WaitUntil: due}
	}
	return Decision{DeleteIfEmpty: true}
}

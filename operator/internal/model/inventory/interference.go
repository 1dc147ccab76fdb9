package inventory

import (
	"fmt"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// Interference is another field manager's change to an object that Stagger applies.
type Interference struct {
	// Manager is the name under which the other party writes.
	Manager string `json:"manager"`
	// Pointer is the JSON pointer of the field, in the form that the class's ignore rules take.
	Pointer string `json:"pointer"`
}

// Obstacle words the stall for an object whose repair keeps being undone. It may be called on nil,
// because the API server does not record who deleted an object or removed a field.
func (i *Interference) Obstacle(ref Ref) *conditions.Obstacle {
	if i == nil {
		return &conditions.Obstacle{Reason: v1alpha1.ReasonFieldConflict, Message: fmt.Sprintf(
			"something keeps deleting %s or removing fields from it, and Stagger keeps restoring it; "+
				"find it in the API server's audit log and stop it, or take what it removes out of the "+
				"package with a patch", ref)}
	}
	return &conditions.Obstacle{Reason: v1alpha1.ReasonFieldConflict, Message: fmt.Sprintf(
		"field manager %q keeps changing %s of %s, and Stagger keeps changing it back; stop that manager, "+
			"or leave the field to it by adding this to the class's spec.ignore: {target: {kind: %s}, paths: [%q]}",
		i.Manager, i.Pointer, ref, ref.Kind, i.Pointer)}
}

package conditions

import (
	"errors"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Obstacle says why something does not happen, in the words of a condition. Its message does not
// change as time passes. It is part of the stored format, and is also an error.
type Obstacle struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Waits is true if waiting is enough, and false if a person must act.
	Waits bool `json:"waits,omitempty"`
	// ByAdmin is true if only an admin can remove it.
	ByAdmin bool `json:"byAdmin,omitempty"`
	// Change is the id of the change whose failure or halt this is, if it is one.
	Change string `json:"-"`
	// Object is the one in the way, for a conflict.
	Object Object `json:"obstacle,omitzero"`
}

// Object converts to and from an inventory.Ref.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Waiting gives an obstacle that goes away by itself.
func Waiting(reason, message string) *Obstacle {
	return &Obstacle{Reason: reason, Message: message, Waits: true}
}

// Stall gives an obstacle that a person must remove.
func Stall(reason, message string) *Obstacle { return &Obstacle{Reason: reason, Message: message} }

// Stalls reports whether there is an obstacle that a person must remove. o may be nil.
func (o *Obstacle) Stalls() bool { return o != nil && !o.Waits }

// IsHold reports whether the obstacle is only the class's rollout.hold. o may be nil.
func (o *Obstacle) IsHold() bool { return o != nil && o.Reason == v1alpha1.ReasonRolloutHeld }

// StopStalls reports whether a stop with this reason lasts until a person mends its cause, unlike a pause or a window.
func StopStalls(reason string) bool {
	return reason == v1alpha1.ReasonNamespaceNotSelected || reason == v1alpha1.ReasonInvalidClass ||
		reason == v1alpha1.ReasonClassNotFound
}

func (o *Obstacle) Error() string { return o.Message }

// ObstacleIn splits an error into an obstacle and anything else.
func ObstacleIn(err error) (*Obstacle, error) {
	if obstacle, ok := errors.AsType[*Obstacle](err); ok {
		return obstacle, nil
	}
	return nil, err
}

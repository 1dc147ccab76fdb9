package suspend

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionSuspended is the type of the condition that a [Guard] keeps. Its reason is Suspended or
// UnreadableUntil while it is true, and Resumed or Expired afterwards. An object that was
// never suspended has no such condition.
const ConditionSuspended = "Suspended"

func condition(state State, generation int64, now time.Time) metav1.Condition {
	c := metav1.Condition{
		Type:               ConditionSuspended,
		Status:             metav1.ConditionFalse,
		ObservedGeneration: generation,
		LastTransitionTime: metav1.NewTime(now),
	}
	until := state.Until.UTC().Format(time.RFC3339)
	switch {
	case state.Expired:
		c.Reason, c.Message = "Expired", Annotation+" expired at "+until
	case !state.Active:
		c.Reason, c.Message = "Resumed", Annotation+" no longer asks for a suspension"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Suspended", "suspended by "+Annotation
		if !state.Until.IsZero() {
			c.Message += " until " + until
		}
		if state.Reason != "" {
			// An annotation may be longer than a condition's message is allowed to be.
			c.Message += fmt.Sprintf(": %.1024s", state.Reason)
		}
		if state.UntilError != nil {
			c.Reason = "UnreadableUntil"
			c.Message += "; " + state.UntilError.Error()
		}
	}
	return c
}

package suspend

import (
	"fmt"
	"strings"
	"time"
)

const (
	// Annotation asks an object's reconciler to keep its hands off, deletion included.
	Annotation = "stagger.dev/suspend"
	// ReconcileAnnotation asks for a pass now. Each new value is a new request.
	ReconcileAnnotation = "stagger.dev/reconcile"

	reasonSuffix = "-reason"
	untilSuffix  = "-until"
)

// State is what an annotation and its -reason and -until siblings say at one instant.
// It is the zero value if the annotation is absent or switched off.
type State struct {
	// Active reports that the annotation is in force.
	Active bool
	// Expired reports that the annotation is set but its time has passed. It excludes Active.
	Expired bool
	// Reason is the text of the -reason sibling.
	Reason string
	// Until is the first instant at which the annotation no longer counts, or zero for never.
	Until time.Time
	// UntilError says why the -until sibling cannot be read. Such an annotation stays
	// active, because a typing mistake must not start what somebody meant to hold.
	UntilError error
}

// Read evaluates the annotation key, such as "stagger.dev/suspend" or "stagger.dev/pause", at now.
// Any value counts but an empty one or "false", in any letter case and with any space around it.
func Read(annotations map[string]string, key string, now time.Time) State {
	if !isOn(annotations[key]) {
		return State{}
	}
	state := State{Active: true, Reason: annotations[key+reasonSuffix]}
	text := strings.TrimSpace(annotations[key+untilSuffix])
	if text == "" {
		return state
	}
	// RFC 3339 allows a lower-case "t" and "z"; Go's parser does not.
	until, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		state.UntilError = fmt.Errorf(
			"%s%s: %.64q is not an RFC 3339 time such as 2027-01-08T17:00:00Z, so it never expires",
			key, untilSuffix, text)
		return state
	}
	state.Until = until
	state.Active = now.Before(until)
	state.Expired = !state.Active
	return state
}

func isOn(value string) bool {
	value = strings.TrimSpace(value)
	return value != "" && !strings.EqualFold(value, "false")
}

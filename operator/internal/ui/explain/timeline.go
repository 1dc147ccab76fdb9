package explain

import (
	"time"

	"github.com/stagger-operator/stagger/pkg/window"
)

// These limit the search for the next change, for windows that never change.
const (
	timelineYears = 5
	maxRechecks   = 200
)

// Timeline is the state of some windows, and its coming changes.
type Timeline struct {
	Open    bool
	Changes []time.Time
	// SearchedTo is set where more changes may come after it.
	SearchedTo time.Time
}

// Coming finds up to count changes of sets that must all be open. It looks further than one
// evaluation does, because a person who asks can wait a moment.
func Coming(now time.Time, count int, sets ...window.Set) Timeline {
	state := window.Evaluate(now, sets...)
	timeline := Timeline{Open: state.Open}
	for rechecks := 0; len(timeline.Changes) < count; {
		at := state.Next
		if at.IsZero() {
			at = state.Recheck
			rechecks++
			if at.IsZero() || rechecks > maxRechecks || at.After(now.AddDate(timelineYears, 0, 0)) {
				timeline.SearchedTo = at
				break
			}
		}
		wasOpen := state.Open
		state = window.Evaluate(at, sets...)
		if state.Open != wasOpen {
			timeline.Changes = append(timeline.Changes, at)
		}
	}
	return timeline
}

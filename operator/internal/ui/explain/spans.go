package explain

import (
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/pkg/window"
)

// maxSteps bounds the work for a schedule that fires every few minutes.
const maxSteps = 800

// Span is the time from Start up to End.
type Span struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Unknown marks the rest of a period that has too many changes to list.
	Unknown bool `json:"unknown,omitempty"`
}

// Closed gives the parts of a period in which a Context's windows block window.Running or
// window.Upgrades, from its status. It takes run-until into account, and no pause.
func Closed(c *v1alpha1.Context, blocks string, period Span) []Span {
	in := windowsInStatus(c)
	sets := gate.Sets(in, blocks, period.Start)
	runUntil, err := time.Parse(time.RFC3339, strings.TrimSpace(in.Context.Annotations[v1alpha1.RunUntilAnnotation]))
	if err != nil || !runUntil.After(period.Start) {
		return closed(period, sets...)
	}
	overridden := make([]window.Set, len(sets))
	for i, set := range sets {
		overridden[i] = set.Overridden()
	}
	if runUntil.After(period.End) {
		runUntil = period.End
	}
	return append(closed(Span{Start: period.Start, End: runUntil}, overridden...), closed(Span{Start: runUntil, End: period.End}, sets...)...)
}

// Active gives the parts of a period in which a window is active, whatever its kind.
func Active(w v1alpha1.Window, period Span) ([]Span, error) {
	set, err := closedWhileActive(w)
	if err != nil {
		return nil, err
	}
	return closed(period, set), nil
}

// Occurrence has no start if it is under way, and no end if none is in sight.
type Occurrence struct {
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
}

// Occurrences gives up to count of a window's occurrences that have not ended.
func Occurrences(w v1alpha1.Window, now time.Time, count int) ([]Occurrence, error) {
	set, err := closedWhileActive(w)
	if err != nil {
		return nil, err
	}
	timeline := Coming(now, 2*count, set)
	edges := timeline.Changes
	if !timeline.Open {
		edges = append([]time.Time{{}}, edges...)
	}
	occurrences := []Occurrence{}
	for i := 0; i < len(edges) && len(occurrences) < count; i += 2 {
		occurrence := Occurrence{Start: edges[i]}
		if i+1 < len(edges) {
			occurrence.End = edges[i+1]
		}
		occurrences = append(occurrences, occurrence)
	}
	return occurrences, nil
}

func closedWhileActive(w v1alpha1.Window) (window.Set, error) {
	spec := gate.WindowSpec(w)
	if strings.EqualFold(spec.Kind, "allow") {
		spec.Kind = "deny"
	}
	return window.ParseSet([]window.Spec{spec})
}

func closed(period Span, sets ...window.Set) []Span {
	spans := []Span{}
	for at, steps := period.Start, 0; at.Before(period.End); steps++ {
		if steps == maxSteps {
			return append(spans, Span{Start: at, End: period.End, Unknown: true})
		}
		state := window.Evaluate(at, sets...)
		next := state.Next
		if next.IsZero() {
			next = state.Recheck
		}
		if next.IsZero() || next.After(period.End) {
			next = period.End
		}
		switch last := len(spans) - 1; {
		case state.Open:
		case last >= 0 && spans[last].End.Equal(at):
			spans[last].End = next
		default:
			spans = append(spans, Span{Start: at, End: next})
		}
		at = next
	}
	return spans
}

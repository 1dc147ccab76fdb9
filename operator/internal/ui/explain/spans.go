package explain

import (
	"cmp"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/pkg/window"
)

// maxSteps bounds the work for windows that cancel each other every minute.
const maxSteps = 800

// Span is the time from Start up to End.
type Span struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Intermittent marks hours in which it holds only on and off, too often to list or draw.
	Intermittent bool `json:"intermittent,omitempty"`
	// Unknown marks the rest of a period that takes too long to work out.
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
	return append(closed(Span{Start: period.Start, End: runUntil}, overridden...),
		closed(Span{Start: runUntil, End: period.End}, sets...)...)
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
	add := func(span Span) {
		last := len(spans) - 1
		if last >= 0 && spans[last].End.Equal(span.Start) && spans[last].Intermittent == span.Intermittent {
			spans[last].End = span.End
		} else {
			spans = append(spans, span)
		}
	}
	for at, steps := period.Start, 0; at.Before(period.End); steps++ {
		if steps == maxSteps {
			return append(spans, Span{Start: at, End: period.End, Unknown: true})
		}
		state := window.Evaluate(at, sets...)
		next := earlier(period.End, cmp.Or(state.Next, state.Recheck))
		if !state.Open {
			hourEnds := at.Add(time.Hour)
			intermittent := changesBefore(state, hourEnds) &&
				changesBefore(window.Evaluate(state.Next, sets...), hourEnds)
			if intermittent {
				next = earlier(period.End, hourEnds)
			}
			add(Span{Start: at, End: next, Intermittent: intermittent})
		}
		at = next
	}
	return spans
}

func changesBefore(state window.State, limit time.Time) bool {
	return !state.Next.IsZero() && state.Next.Before(limit)
}

// earlier takes the zero time as never.
func earlier(limit, t time.Time) time.Time {
	if t.IsZero() || t.After(limit) {
		return limit
	}
	return t
}

package explain

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/window"
)

// never is the end of what has none.
var never = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// Forecast is what holds a Context back during a period. Where none of its spans lies, it may run and upgrade.
type Forecast struct {
	// Closed and Frozen are when the windows forbid running and upgrades.
	Closed []Span `json:"stopped,omitempty"`
	Frozen []Span `json:"frozen,omitempty"`
	// Paused and Suspended last until the last of the pauses or suspensions ends, whoever set it.
	Paused    []Span `json:"paused,omitempty"`
	Suspended []Span `json:"suspended,omitempty"`
	// Stopped is when the controller is down for another reason than an open pause or a closed window:
	// it waits for a suspension to end, or for a person to correct something.
	Stopped []Span `json:"staysStopped,omitempty"`
	// Unknown is when status does not tell.
	Unknown []Span `json:"unknown,omitempty"`
}

// Basis is what a Context's Forecast follows from. Contexts with the same Basis have the same Forecast.
type Basis struct {
	Windows                     []v1alpha1.AppliedWindow
	RunUntil                    string
	PausedUntil, SuspendedUntil time.Time
	// Down is true while the controller is stopped, and Stuck if only a person can change that.
	Down, Stuck bool
	// KnownUntil is set where status lacks some of the windows.
	KnownUntil *time.Time
}

// BasisOf reads a Context's status.
func BasisOf(c *v1alpha1.Context) Basis {
	b := Basis{
		Windows: c.Status.Windows, Down: stopCause(c) != nil,
		PausedUntil: lastEnd(c, v1alpha1.RestrictionPause), SuspendedUntil: lastEnd(c, v1alpha1.RestrictionSuspension),
	}
	if WhyIgnored(c, v1alpha1.RunUntilAnnotation) == "" {
		b.RunUntil = c.Annotations[v1alpha1.RunUntilAnnotation]
	}
	switch reason := Headline(c).Reason; {
	case hasBrokenWindow(c):
		b.Stuck, b.KnownUntil = b.Down, &time.Time{}
	case reason == v1alpha1.ReasonNamespaceNotSelected, reason == v1alpha1.ReasonInvalidClass && b.Down,
		c.Status.Phase == v1alpha1.PhaseStalled && c.Status.CurrentVersion == "":
		b.Stuck = true
	case c.Status.Phase == "":
		b.KnownUntil = &time.Time{}
	case c.Status.UnlistedWindows > 0:
		// The operator has all the windows, so its word holds up to its next transition.
		b.KnownUntil = &time.Time{}
		if next := c.Status.NextTransition; next != nil {
			b.KnownUntil = &next.Time
		}
	}
	return b
}

// Forecast looks ahead from now. For the part of the period that has passed it gives only windows.
func (b Basis) Forecast(period Span, now time.Time) Forecast {
	between := func(start, end time.Time) []Span {
		if start.Before(now) {
			start = now
		}
		if !end.After(start) || !start.Before(period.End) {
			return nil
		}
		return []Span{{Start: start, End: earlier(period.End, end)}}
	}
	c := &v1alpha1.Context{Status: v1alpha1.ContextStatus{Windows: b.Windows}}
	c.Annotations = map[string]string{v1alpha1.RunUntilAnnotation: b.RunUntil}
	f := Forecast{
		Closed: Closed(c, window.Running, period), Frozen: Closed(c, window.Upgrades, period),
		Paused: between(now, b.PausedUntil), Suspended: between(now, b.SuspendedUntil),
	}
	if b.Stuck {
		f.Stopped = between(now, never)
		return f
	}
	// A suspended controller is stopped like any other, but not started.
	stops := never
	for _, span := range f.Closed {
		if span.End.After(now) {
			stops = earlier(stops, span.Start)
		}
	}
	if b.Down {
		stops = now
	}
	f.Stopped = between(stops, b.SuspendedUntil)
	if b.KnownUntil != nil {
		f.Unknown = between(*b.KnownUntil, never)
		if b.Down {
			f.Stopped = append(f.Stopped, between(now, *b.KnownUntil)...)
		}
	}
	return f
}

// lastEnd is when the last restriction of a type ends. It is zero if there is none.
func lastEnd(c *v1alpha1.Context, restriction v1alpha1.RestrictionType) (end time.Time) {
	for _, r := range c.Status.Restrictions {
		switch {
		case r.Type != restriction:
		case r.Until == nil:
			return never
		case r.Until.After(end):
			end = r.Until.Time
		}
	}
	return end
}

// WhyWindowsAreMissing says why a Context's status lacks some of its windows, or returns "" if it has all.
func WhyWindowsAreMissing(c *v1alpha1.Context) string {
	stall := condition(c, v1alpha1.ConditionStalled, metav1.ConditionTrue)
	switch {
	case stall != nil &&
		(stall.Reason == v1alpha1.ReasonWindowNotFound || stall.Reason == v1alpha1.ReasonTooManyWindows):
		return textOf(stall)
	case c.Status.UnlistedWindows > 0:
		return "more windows apply than its status has room for"
	}
	return ""
}

// NextTransition is status.nextTransition, or nil where that is a start which will not happen.
func NextTransition(c *v1alpha1.Context) *metav1.Time {
	at := c.Status.NextTransition
	if at != nil && c.Status.NextTransitionType == v1alpha1.TransitionStart &&
		(hasBrokenWindow(c) || lastEnd(c, v1alpha1.RestrictionSuspension).After(at.Time)) {
		return nil
	}
	return at
}

// hasBrokenWindow reports whether a window is unreadable or missing, which keeps a stopped controller stopped.
func hasBrokenWindow(c *v1alpha1.Context) bool {
	stall := condition(c, v1alpha1.ConditionStalled, metav1.ConditionTrue)
	if stall == nil {
		return false
	}
	// Too many windows stop nothing by themselves, but the one that a reference names may be among those not read.
	return stall.Reason == v1alpha1.ReasonInvalidWindow || stall.Reason == v1alpha1.ReasonWindowNotFound ||
		stall.Reason == v1alpha1.ReasonTooManyWindows && stopCause(c) != nil && stopCause(c).Reason == stall.Reason
}

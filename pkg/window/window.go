package window

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// Blocks names what a closed window holds back.
const (
	// Running windows stop the controller. This is the default.
	Running = "Running"
	// Upgrades windows leave the controller running and hold back changes of its version.
	Upgrades = "Upgrades"
)

// Instants are Unix seconds. These two stand for "since always" and "for ever".
const (
	dawn    = math.MinInt64
	forever = math.MaxInt64
)

const maxDuration = 3650 * 24 * time.Hour

// Spec is a window as people write it: with Schedule and Duration, or with Start, End or both.
type Spec struct {
	// Kind is "allow" or "deny", in either letter case.
	Kind string `json:"kind"`
	// Schedule is a cron expression for the starts.
	Schedule string `json:"schedule,omitempty"`
	// Duration is how long each occurrence lasts, from 1m to 3650d. See [ParseDuration].
	Duration string `json:"duration,omitempty"`
	// TimeZone is the IANA zone of Schedule. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// Start is the first active instant, in RFC 3339. Without it the window has always been active.
	Start string `json:"start,omitempty"`
	// End is the first instant after the window, in RFC 3339. Without it the window never ends.
	End string `json:"end,omitempty"`
	// Description says what the window is for.
	Description string `json:"description,omitempty"`
	// Blocks is [Running] (the default) or [Upgrades].
	Blocks string `json:"blocks,omitempty"`
	// ManualSync lets a person override the window. See [Set.Overridden].
	ManualSync bool `json:"manualSync,omitempty"`
}

// Window is a valid [Spec], ready to be evaluated.
type Window struct {
	spec       Spec
	deny       bool
	recurrence *recurrence // nil for a window that happens once
	start, end int64
}

// Parse checks a window. Its errors name the cause and the cure.
func Parse(spec Spec) (*Window, error) {
	w := &Window{spec: spec, deny: strings.EqualFold(spec.Kind, "deny")}
	if !w.deny && !strings.EqualFold(spec.Kind, "allow") {
		return nil, fmt.Errorf("kind %.32q is unknown: use allow or deny", spec.Kind)
	}
	if spec.Blocks != "" && spec.Blocks != Running && spec.Blocks != Upgrades {
		return nil, fmt.Errorf("blocks %.32q is unknown: use %s or %s", spec.Blocks, Running, Upgrades)
	}
	var err error
	switch once := spec.Start != "" || spec.End != ""; {
	case spec.Schedule != "" && once:
		err = errors.New("a schedule cannot have a start or an end: remove one or the other, or write two windows")
	case spec.Schedule != "":
		w.recurrence, err = parseRecurrence(spec)
	case once:
		w.start, w.end, err = parseSpan(spec)
	default:
		err = errors.New("the window has no time: give it a schedule and a duration, or a start or an end")
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

func parseSpan(spec Spec) (start, end int64, err error) {
	if spec.Duration != "" {
		return 0, 0, errors.New("a duration needs a schedule: with a start, give an end instead")
	}
	if _, err := loadZone(spec.TimeZone); err != nil {
		return 0, 0, err
	}
	start, err = parseInstant("start", spec.Start, dawn)
	if err != nil {
		return 0, 0, err
	}
	end, err = parseInstant("end", spec.End, forever)
	if err != nil {
		return 0, 0, err
	}
	if end <= start {
		return 0, 0, fmt.Errorf("end %.40q is not after start %.40q: correct one of them", spec.End, spec.Start)
	}
	return start, end, nil
}

func parseInstant(field, text string, absent int64) (int64, error) {
	if text == "" {
		return absent, nil
	}
	// RFC 3339 permits a lower-case t and z, which Go does not.
	t, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		return 0, fmt.Errorf(
			"%s %.40q is not a time: write it with an offset, as 2027-12-20T00:00:00Z or 2027-12-20T00:00:00+01:00",
			field, text)
	}
	return t.Unix(), nil
}

// Spec returns what the window was parsed from.
func (w *Window) Spec() Spec { return w.spec }

// Denies tells a deny window from an allow window.
func (w *Window) Denies() bool { return w.deny }

// Blocks returns [Running] or [Upgrades].
func (w *Window) Blocks() string {
	if w.spec.Blocks == "" {
		return Running
	}
	return w.spec.Blocks
}

// Active reports whether t lies in an occurrence of the window.
func (w *Window) Active(t time.Time) bool {
	c := cursor{window: w}
	c.moveTo(t.Unix())
	return c.active
}

// Activity is a window's own state, whatever its kind.
type Activity struct {
	Active bool
	// Next and Recheck are as in [State].
	Next, Recheck time.Time
}

// Activity tells whether the window is active at now, and when that changes.
func (w *Window) Activity(now time.Time) Activity {
	state := Evaluate(now, Set{w})
	return Activity{Active: state.Open != w.deny, Next: state.Next, Recheck: state.Recheck}
}

package window

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// Warnings lists what is legal in the windows but seldom meant. They may block different things.
func (s Set) Warnings(now time.Time) []string {
	var warnings []string
	for i, w := range s {
		for _, warning := range w.Warnings(now) {
			warnings = append(warnings, fmt.Sprintf("windows[%d]: %s", i, warning))
		}
	}
	for _, blocks := range []string{Running, Upgrades} {
		set := s.Blocking(blocks)
		hasAllow := len(set.filter(func(w *Window) bool { return !w.deny })) > 0
		if state := Evaluate(now, set); len(set) > 1 && hasAllow && !state.Open && state.Next.IsZero() {
			warnings = append(warnings, fmt.Sprintf(
				"the windows that block %s have no opening in sight: every allow has ended or lies inside a deny",
				blocks))
		}
	}
	return warnings
}

// Warnings lists what is legal in this one window but seldom meant.
func (w *Window) Warnings(now time.Time) []string {
	if w.recurrence != nil {
		return w.scheduleWarnings(now)
	}
	var warnings []string
	switch {
	case w.end <= now.Unix() && w.deny:
		warnings = append(warnings, "this deny has ended and can be removed")
	case w.end <= now.Unix():
		warnings = append(warnings,
			"this allow has ended, and keeps its set closed unless another allow is active: remove it")
	case !w.deny && w.start > now.Unix():
		warnings = append(warnings, "this allow keeps its set closed until it starts, unless another allow is active")
	}
	if !w.deny && w.end > now.Unix() && w.end != forever {
		warnings = append(warnings, "once this allow ends, its set stays closed unless another allow is active")
	}
	if w.spec.TimeZone != "" && w.spec.TimeZone != "UTC" {
		warnings = append(warnings, "timeZone has no effect on start and end, which carry their own offset")
	}
	return warnings
}

func (w *Window) scheduleWarnings(now time.Time) []string {
	r := w.recurrence
	var warnings []string
	if r.dayOrWeekday {
		warnings = append(warnings, "day and weekday are ORed, so it starts whenever either matches: "+
			"for the month's first Sunday, write * as the day and SUN#1 as the weekday")
	}
	if bits.OnesCount64(r.minutes) == 60 && bits.OnesCount64(r.hours) < 24 && r.duration > minute {
		warnings = append(warnings, "the minute is *, so it starts in every minute of those hours and lasts its "+
			"duration past the last: write 0 to start once")
	}
	fields, _ := splitSchedule(w.spec.Schedule)
	for i, f := range []field{minuteField, hourField, dayField} {
		span, step, _ := strings.Cut(fields[i], "/")
		if n, err := strconv.Atoi(step); err == nil && !strings.Contains(span, "-") && f.size%n != 0 {
			warnings = append(warnings, fmt.Sprintf(
				"the step %d starts over with the %s field, so the starts are not evenly spaced", n, f.name))
		}
	}
	if !r.dayOrWeekday && r.days != 0 && bits.TrailingZeros64(r.days) > 28 && r.skipsAMonth() {
		warnings = append(warnings, "a month without that day is skipped: write L for the last day of the month")
	}
	if r.nth == 5 {
		warnings = append(warnings, "most months have no fifth such weekday, and are skipped")
	}
	if activity := w.Activity(now); activity.Active && activity.Next.IsZero() {
		warnings = append(warnings,
			"each occurrence lasts until the next, so it is always active: shorten the duration if it should end")
	} else if r.zone != time.UTC && r.duration == day && r.everyDay() {
		warnings = append(warnings,
			"a day has 25 hours when the clocks go back, so 24 hours leave a gap: write 25h to cover it")
	}
	return warnings
}

func (c *calendar) skipsAMonth() bool {
	const commonYear = 2027
	for month := time.January; month <= time.December; month++ {
		if c.months>>month&1 != 0 && c.daysOf(month, monthLength(commonYear, month), 0) == 0 {
			return true
		}
	}
	return false
}

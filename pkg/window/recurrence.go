package window

import (
	"errors"
	"fmt"
	"math/bits"
	"time"
)

// recurrence is a calendar in a zone, with a duration.
type recurrence struct {
	*calendar
	zone     *time.Location
	duration int64
	// runEnds has, for each hour, the starts that the day's next start does not touch. It lets an
	// evaluation cross a day of touching occurrences in one step.
	runEnds [24]uint64
	// always is set where the occurrences are known to leave no gap, ever.
	always bool
}

func parseRecurrence(spec Spec) (*recurrence, error) {
	calendar, err := parseSchedule(spec.Schedule)
	if err != nil {
		return nil, fmt.Errorf("schedule %.64q: %w", spec.Schedule, err)
	}
	if spec.Duration == "" {
		return nil, errors.New("a schedule needs a duration: add one, as 90m or 2d")
	}
	duration, err := ParseDuration(spec.Duration)
	switch {
	case err != nil:
		return nil, err
	case duration < time.Minute:
		return nil, fmt.Errorf("duration %.32q is too short: use at least 1m", spec.Duration)
	case duration > maxDuration:
		return nil, fmt.Errorf("duration %.32q is too long: use at most 3650d, or a start with no end", spec.Duration)
	}
	zone, err := loadZone(spec.TimeZone)
	if err != nil {
		return nil, err
	}
	r := &recurrence{calendar: calendar, zone: zone, duration: int64(duration / time.Second)}
	longestGap := r.findRuns()
	r.always = r.everyDay() && r.duration >= r.stretched(longestGap)
	return r, nil
}

// findRuns fills runEnds and returns the longest time between two starts, were every day to match.
func (r *recurrence) findRuns() (longestGap int64) {
	first, _ := r.firstOfDay(0)
	for start, more := first, true; more; {
		var next int
		next, more = r.firstOfDay(start + 1)
		if !more {
			next = first + 24*60
		}
		gap := int64(next-start) * minute
		if !more || gap > r.duration {
			r.runEnds[start/60] |= 1 << (start % 60)
		}
		longestGap, start = max(longestGap, gap), next
	}
	return longestGap
}

// stretched returns the most that a clock change can make of a gap between two starts.
func (r *recurrence) stretched(gap int64) int64 {
	switch {
	case r.zone == time.UTC, r.everyPass && gap == minute:
		return gap
	case r.everyPass:
		return 2 * gap
	}
	return gap + day
}

// firstRun finds the first start in [from, e.end), and the last start of that day and era which
// follows it without a gap.
func (r *recurrence) firstRun(e era, from int64) (first, last int64, found bool) {
	if from == e.from {
		if _, skipped := r.first(e.wallBefore, e.from+e.offset); skipped {
			return from, from, true
		}
	}
	wall := from + e.offset
	if !r.everyPass {
		wall = max(wall, e.wallBefore)
	}
	wall, found = r.first(wall, e.end+e.offset)
	if !found {
		return 0, 0, false
	}
	first = wall - e.offset
	last = r.runEnd(wall) - e.offset
	if last >= e.end {
		last = first
	}
	return first, last, true
}

func (r *recurrence) runEnd(start int64) int64 {
	second := floorMod(start, day)
	h, m := second/hour, second%hour/minute
	ends := r.runEnds[h] >> m << m
	for ends == 0 {
		h++
		ends = r.runEnds[h]
	}
	return start - second + h*hour + int64(bits.TrailingZeros64(ends))*minute
}

package window

import "time"

// An evaluation gives up after maxWork, however many windows it has. Past the horizon it gives up
// after cheapWork, which reaches the rarest date and spares the rest on sets that never change.
const (
	maxWork   = 60_000 * searchCost
	cheapWork = 1_000 * searchCost
	horizon   = 2 * 366 * day
)

// endOfTime is the year 10000, which RFC 3339 cannot write.
const endOfTime = 253402300800

// State is the result of an evaluation. At most one of its times is set, in UTC and after the
// instant that was evaluated. With neither, the state never changes.
type State struct {
	Open bool
	// Next is when Open changes.
	Next time.Time
	// Recheck is set where the evaluation gave up looking. Open does not change before then.
	Recheck time.Time
}

// Evaluate tells whether all the sets are open at now, and when that changes. Beyond one look at
// each window, its work is bounded.
func Evaluate(now time.Time, sets ...Set) State {
	s := newSweep(now, sets)
	open, until := s.judge()
	for until < endOfTime {
		s.moveTo(until)
		stillOpen, later := s.judge()
		switch {
		case stillOpen != open:
			return State{Open: open, Next: instant(until)}
		case later < endOfTime && s.exhausted(until):
			return State{Open: open, Recheck: instant(later)}
		}
		until = later
	}
	return State{Open: open}
}

// NextEdge returns a time after now before which no window of the sets begins or ends: the first at
// which one does, unless the search gave up sooner. It is zero if none ever will. One timer set to
// it serves any combination of the windows.
func NextEdge(now time.Time, sets ...Set) time.Time {
	s := newSweep(now, sets)
	for {
		until := int64(forever)
		for i := range s.cursors {
			until = min(until, s.cursors[i].until)
		}
		if until >= endOfTime {
			return time.Time{}
		}
		if s.exhausted(until) || s.moveTo(until) {
			return instant(until)
		}
	}
}

func instant(t int64) time.Time { return time.Unix(t, 0).UTC() }

// sweep moves the windows of several sets through time together.
type sweep struct {
	sets    []Set
	cursors []cursor // those of the first set, then the second's, and so on
	began   int64
	work    int
}

func newSweep(now time.Time, sets []Set) sweep {
	count := 0
	for _, set := range sets {
		count += len(set)
	}
	s := sweep{sets: sets, cursors: make([]cursor, 0, count), began: now.Unix()}
	for _, set := range sets {
		for _, w := range set {
			s.cursors = append(s.cursors, cursor{window: w, until: dawn})
		}
	}
	s.moveTo(s.began)
	return s
}

// moveTo reports whether any window is in another state at t than where the sweep was.
func (s *sweep) moveTo(t int64) (changed bool) {
	s.work += len(s.cursors) + len(s.sets)
	for i := range s.cursors {
		if c := &s.cursors[i]; c.until <= t {
			was := c.active
			s.work += c.moveTo(t)
			changed = changed || c.active != was
		}
	}
	return changed
}

func (s *sweep) exhausted(t int64) bool {
	return s.work > maxWork || s.work > cheapWork && t > s.began+horizon
}

// judge tells whether every set is open, and until when that is certain to stay so. Jumping there
// skips whatever the other windows do meanwhile.
func (s *sweep) judge() (open bool, until int64) {
	openUntil, closedUntil := int64(forever), int64(dawn)
	rest := s.cursors
	for _, set := range s.sets {
		allowedUntil, nextAllow, hasAllow := int64(dawn), int64(forever), false
		for i := range set {
			switch c := &rest[i]; {
			case c.window.deny && c.active:
				closedUntil = max(closedUntil, c.until)
			case c.window.deny:
				openUntil = min(openUntil, c.until)
			case c.active:
				allowedUntil = max(allowedUntil, c.until)
			default:
				nextAllow, hasAllow = min(nextAllow, c.until), true
			}
		}
		rest = rest[len(set):]
		if allowedUntil != dawn {
			openUntil = min(openUntil, allowedUntil)
		} else if hasAllow {
			closedUntil = max(closedUntil, nextAllow)
		}
	}
	if closedUntil != dawn {
		return false, closedUntil
	}
	return true, openUntil
}

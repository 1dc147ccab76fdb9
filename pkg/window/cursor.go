package window

// Work is counted in visits to a cursor. Searching one era for a start costs about this many.
const searchCost = 40

// cursor follows one window through time, in steps of bounded work.
type cursor struct {
	window *Window
	era    era
	// active holds at least until the instant until, which need not be a change.
	active bool
	until  int64
}

// moveTo sets active and until for the instant t, and returns the work that took.
func (c *cursor) moveTo(t int64) (work int) {
	w, r := c.window, c.window.recurrence
	switch {
	case r != nil && r.always:
		c.active, c.until = true, forever
	case r != nil:
		return c.search(r, t)
	case t < w.start:
		c.active, c.until = false, w.start
	case t < w.end:
		c.active, c.until = true, w.end
	default:
		c.active, c.until = false, forever
	}
	return 1
}

// search looks for the earliest occurrence that has not ended by t.
func (c *cursor) search(r *recurrence, t int64) (work int) {
	for from := t - r.duration + 1; ; from = c.era.end {
		if from < c.era.from || from >= c.era.end {
			c.era = eraAt(r.zone, from)
			work += 4 * searchCost
		}
		work += searchCost
		first, last, found := r.firstRun(c.era, from)
		switch {
		case found && first <= t:
			c.active, c.until = true, last+r.duration
		case found:
			c.active, c.until = false, first
		case c.era.end > t:
			c.active, c.until = false, c.era.end
		default:
			continue
		}
		return work
	}
}

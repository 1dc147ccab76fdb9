// Package timing has the arithmetic of timers and retries. It is pure.
package timing

import "time"

// Earliest gives the first of the times, among which zero means never.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// Latest gives the last of the times.
func Latest(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}

// Backoff is a delay that doubles between two bounds.
type Backoff struct{ First, Longest time.Duration }

// After gives the delay that follows another. The first follows zero.
func (b Backoff) After(previous time.Duration) time.Duration {
	return min(max(b.First, 2*previous), b.Longest)
}

// Retry is when something that has failed gets its next try. Its zero value is due never.
type Retry struct {
	delay time.Duration
	Due   time.Time
}

// Next lengthens the delay, and gives the new time that is due.
func (r *Retry) Next(now time.Time, backoff Backoff) time.Time {
	r.delay = backoff.After(r.delay)
	r.Due = now.Add(r.delay)
	return r.Due
}

// IsDue reports whether a delay was set and has passed.
func (r *Retry) IsDue(now time.Time) bool { return !r.Due.IsZero() && !now.Before(r.Due) }

package queue

import "time"

// Backoff doubles a delay between two bounds.
type Backoff struct {
	delay time.Duration
	Due   time.Time
}

// Next doubles the delay, and gives the new time that is due.
func (b *Backoff) Next(now time.Time, first, most time.Duration) time.Time {
	b.delay = min(max(first, 2*b.delay), most)
	b.Due = now.Add(b.delay)
	return b.Due
}

// IsDue reports whether a delay was set and has passed.
func (b *Backoff) IsDue(now time.Time) bool { return !b.Due.IsZero() && !now.Before(b.Due) }

// What the API server refuses is tried again after FirstRetry, and then less and less often.
const FirstRetry, SlowestRetry = 10 * time.Second, 5 * time.Minute

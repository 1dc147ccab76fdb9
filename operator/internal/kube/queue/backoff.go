package queue

import (
	"time"

	"golang.org/x/time/rate"
)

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

// RepairLimiter lets repairs come at once, until there are so many that somebody must be fighting
// over an object.
type RepairLimiter struct{ limiter *rate.Limiter }

const (
	repairBurst    = 20
	repairInterval = 5 * time.Second
)

// Note counts a repair.
func (r *RepairLimiter) Note(now time.Time) {
	if r.limiter == nil {
		r.limiter = rate.NewLimiter(rate.Every(repairInterval), repairBurst)
	}
	r.limiter.ReserveN(now, 1)
}

// Next gives the earliest time for another repair, or zero for at once.
func (r *RepairLimiter) Next(now time.Time) time.Time {
	if r.limiter == nil || r.limiter.TokensAt(now) >= 0 {
		return time.Time{}
	}
	return now.Add(time.Duration(-r.limiter.TokensAt(now) * float64(repairInterval)))
}

// What the API server refuses is tried again after FirstRetry, and then less and less often.
const FirstRetry, SlowestRetry = 10 * time.Second, 5 * time.Minute

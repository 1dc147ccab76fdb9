package controller

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

// memories holds what a reconciler keeps between passes. None of it is needed after a restart.
// A value is used by one pass at a time, as a queue never hands out a key twice.
type memories[T any] struct{ values sync.Map }

func (m *memories[T]) of(key types.NamespacedName) *T {
	value, known := m.values.Load(key)
	if !known {
		value, _ = m.values.LoadOrStore(key, new(T))
	}
	memory, _ := value.(*T)
	return memory
}

func (m *memories[T]) forget(key types.NamespacedName) { m.values.Delete(key) }

// backoff doubles a delay between two bounds.
type backoff struct {
	delay time.Duration
	due   time.Time
}

func (b *backoff) next(now time.Time, first, most time.Duration) time.Time {
	b.delay = min(max(first, 2*b.delay), most)
	b.due = now.Add(b.delay)
	return b.due
}

func (b *backoff) isDue(now time.Time) bool { return !b.due.IsZero() && !now.Before(b.due) }

// repairPace lets repairs come at once, until there are so many that somebody must be fighting
// over an object.
type repairPace struct{ limiter *rate.Limiter }

const (
	repairBurst    = 20
	repairInterval = 5 * time.Second
)

func (r *repairPace) note(now time.Time) {
	if r.limiter == nil {
		r.limiter = rate.NewLimiter(rate.Every(repairInterval), repairBurst)
	}
	r.limiter.ReserveN(now, 1)
}

// next gives the earliest time for another repair, or zero for at once.
func (r *repairPace) next(now time.Time) time.Time {
	if r.limiter == nil || r.limiter.TokensAt(now) >= 0 {
		return time.Time{}
	}
	return now.Add(time.Duration(-r.limiter.TokensAt(now) * float64(repairInterval)))
}

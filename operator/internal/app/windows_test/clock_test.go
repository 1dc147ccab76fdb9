package windows_test

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// movableClock is the real time plus an offset, so the operator's short waits pass by themselves.
type movableClock struct {
	clock.RealClock

	mu     sync.Mutex
	offset time.Duration
	timers map[*movableTimer]time.Time
}

type movableTimer struct {
	clock.Timer
	owner *movableClock
	fire  func()
}

func newMovableClock(start time.Time) *movableClock {
	return &movableClock{offset: time.Until(start), timers: map[*movableTimer]time.Time{}}
}

func (c *movableClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.offset).Round(0)
}

func (c *movableClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c *movableClock) AfterFunc(delay time.Duration, fire func()) clock.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := &movableTimer{owner: c, fire: fire}
	timer.Timer = c.RealClock.AfterFunc(delay, func() {
		timer.Stop()
		fire()
	})
	c.timers[timer] = time.Now().Add(c.offset).Round(0).Add(delay)
	return timer
}

func (t *movableTimer) Stop() bool {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	delete(t.owner.timers, t)
	return t.Timer.Stop()
}

// moveTo fires every timer that comes due before anybody can read the new time.
func (c *movableClock) moveTo(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset = time.Until(now.Round(0))
	for timer, due := range c.timers {
		switch {
		case !timer.Timer.Stop():
		case due.After(now):
			timer.Reset(due.Sub(now))
		default:
			delete(c.timers, timer)
			timer.fire()
		}
	}
}

func (c *movableClock) advance(by time.Duration) { c.moveTo(c.Now().Add(by)) }

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

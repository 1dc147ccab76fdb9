package app

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// watchedClock notes when the time of day jumps. Every reading counts, since a pass may have acted
// on a clock that has been put right again by the next check.
type watchedClock struct {
	clock.WithDelayedExecution
	began, beganOnWall time.Time
	// skew is how far the time of day has moved apart from elapsed time.
	skew   atomic.Int64
	jumped atomic.Bool
}

func watchClock(wall clock.WithDelayedExecution) *watchedClock {
	return &watchedClock{WithDelayedExecution: wall, began: time.Now(), beganOnWall: wall.Now().Round(0)}
}

func (c *watchedClock) Now() time.Time {
	const tolerance = 2 * time.Second
	now := c.WithDelayedExecution.Now()
	if skew := now.Sub(c.beganOnWall) - time.Since(c.began); (skew - time.Duration(c.skew.Load())).Abs() > tolerance {
		c.skew.Store(int64(skew))
		c.jumped.Store(true)
	}
	return now
}

// hasJumped reports whether it has since the last call.
func (c *watchedClock) hasJumped() bool {
	c.Now()
	return c.jumped.Swap(false)
}

// onJump calls jumped after each jump, until the context ends. Timers count elapsed time, so after
// a jump they would fire at the wrong hour.
func (c *watchedClock) onJump(ctx context.Context, jumped func()) {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if c.hasJumped() {
			jumped()
		}
	}
}

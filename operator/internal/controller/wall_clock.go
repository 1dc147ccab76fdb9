package controller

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

// answerClockJumps looks at everything again after one, because timers count elapsed time and would
// fire at the wrong hour.
func (o *operator) answerClockJumps(ctx context.Context) {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if o.wallClock.hasJumped() {
			o.enqueueContexts(o.contexts.All(), priorityStop)
			o.enqueueWindows()
			for _, class := range o.classes.All() {
				o.classChanged(nil, class)
			}
		}
	}
}

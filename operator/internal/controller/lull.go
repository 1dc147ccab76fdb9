package controller

import (
	"cmp"
	"sync"
	"time"
)

// lull lets a stream of events share one call, made once the stream pauses or has gone on too long.
type lull struct {
	mu    sync.Mutex
	timer *time.Timer
	// deadline is zero while no call is pending.
	deadline time.Time
}

func (l *lull) await(quiet, atMost time.Duration, call func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.deadline = cmp.Or(l.deadline, time.Now().Add(atMost))
	l.timer = time.AfterFunc(min(quiet, time.Until(l.deadline)), func() {
		l.mu.Lock()
		l.deadline = time.Time{}
		l.mu.Unlock()
		call()
	})
}

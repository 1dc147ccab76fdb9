package queue

import (
	"sync"
	"time"
)

// Debouncer lets a stream of events about one key share one call.
type Debouncer struct {
	mu      sync.Mutex
	pending map[string]*pendingCall
}

type pendingCall struct {
	timer    *time.Timer
	deadline time.Time
}

// Call calls once no further Call for the key has come for the quiet time, or after atMost at the latest.
func (d *Debouncer) Call(key string, quiet, atMost time.Duration, call func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending == nil {
		d.pending = map[string]*pendingCall{}
	}
	pending := d.pending[key]
	if pending == nil {
		pending = &pendingCall{deadline: time.Now().Add(atMost)}
		d.pending[key] = pending
	} else {
		pending.timer.Stop()
	}
	pending.timer = time.AfterFunc(min(quiet, time.Until(pending.deadline)), func() {
		d.mu.Lock()
		delete(d.pending, key)
		d.mu.Unlock()
		call()
	})
}

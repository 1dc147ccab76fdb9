package record

import "time"

// Stopwatch measures time across stops and restarts of the operator.
type Stopwatch struct {
	Since  time.Time     `json:"since,omitzero"`
	Banked time.Duration `json:"banked,omitempty"`
}

// Running reports whether time is being counted.
func (s Stopwatch) Running() bool { return !s.Since.IsZero() }

// Elapsed gives the time counted so far.
func (s Stopwatch) Elapsed(now time.Time) time.Duration {
	if !s.Running() {
		return s.Banked
	}
	return s.Banked + max(0, now.Sub(s.Since))
}

// Started gives the stopwatch counting on from now.
func (s Stopwatch) Started(now time.Time) Stopwatch {
	if !s.Running() {
		s.Since = now.UTC()
	}
	return s
}

// Stopped gives the stopwatch halted at now.
func (s Stopwatch) Stopped(now time.Time) Stopwatch { return Stopwatch{Banked: s.Elapsed(now)} }

// Reaches gives the time at which a running stopwatch shows limit.
func (s Stopwatch) Reaches(limit time.Duration) time.Time { return s.Since.Add(limit - s.Banked) }

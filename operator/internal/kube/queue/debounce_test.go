package queue

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestADebouncedCallComesAtAPauseOrAtItsDeadline(t *testing.T) {
	const second = time.Second
	for name, test := range map[string]struct {
		events int
		gap    time.Duration
		want   []time.Duration
	}{
		"one event":       {1, 0, []time.Duration{3 * second}},
		"a burst":         {3, 2 * second, []time.Duration{7 * second}},
		"slow events":     {2, 5 * second, []time.Duration{3 * second, 8 * second}},
		"a stream of 22s": {12, 2 * second, []time.Duration{9 * second, 19 * second, 25 * second}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var debouncer Debouncer
				began, calls := time.Now(), make(chan time.Duration, test.events)
				// The bubble's clock moves only when everything waits, so no real time passes.
				for range test.events {
					debouncer.Call("class", 3*second, 9*second, func() { calls <- time.Since(began) })
					<-time.After(test.gap)
				}
				<-time.After(time.Minute)
				var got []time.Duration
				for len(calls) > 0 {
					got = append(got, <-calls)
				}
				if !slices.Equal(got, test.want) {
					t.Errorf("calls at %v, want %v", got, test.want)
				}
			})
		})
	}
}

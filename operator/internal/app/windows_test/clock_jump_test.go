package windows_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/stagger-operator/stagger/operator/internal/app"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// jumpingClock is a machine's when its time of day is set: timers go on counting elapsed time.
type jumpingClock struct {
	clock.RealClock
	offset atomic.Int64
}

func (c *jumpingClock) Now() time.Time {
	return time.Now().Add(time.Duration(c.offset.Load())).Round(0)
}

func (c *jumpingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func TestAClockThatJumps(t *testing.T) {
	c, clock := world.Case(t, "jump"), &jumpingClock{}
	c.Must(restartOperator(app.Options{Clock: clock}))
	t.Cleanup(func() { c.Must(restartOperator(app.Options{})) })
	c.Release("1.0.0")
	c.SetClass("")
	const day = 24 * time.Hour
	in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339) }
	windowed := c.Tenant("windowed", fmt.Sprintf("windows: [{kind: deny, start: %q, end: %q}]", in(day), in(3*day)))
	other := c.Tenant("other", "")
	c.Await(windowed, Runs("1.0.0"))
	c.Await(other, Runs("1.0.0"))
	pod := c.Pod(other)

	clock.offset.Store(int64(2 * day))
	c.Await(windowed, Paused)
	clock.offset.Store(int64(-2 * day))
	c.Await(windowed, Runs("1.0.0"))
	c.StillRuns(other, pod)
	// On some dates the window would end just where a later test moves its clock and counts starts.
	c.SetContext(windowed, "")
}

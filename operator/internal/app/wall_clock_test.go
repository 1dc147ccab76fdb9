package app

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
)

type offsetClock struct {
	clock.RealClock
	offset time.Duration
}

func (c *offsetClock) Now() time.Time { return time.Now().Add(c.offset) }

func TestAJumpCountsOnceSomebodyHasReadTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wall := &offsetClock{}
		watched := watchClock(wall)
		for _, step := range []struct {
			what string
			do   func()
			want bool
		}{
			{"an hour passes", func() { <-time.After(time.Hour) }, false},
			{"it is set back", func() { wall.offset -= time.Hour }, true},
			{"it stays so", func() {}, false},
			{
				"it is set forward, read and put right",
				func() { wall.offset += time.Hour; watched.Now(); wall.offset -= time.Hour },
				true,
			},
			{"it is corrected by a second", func() { wall.offset += time.Second }, false},
			{"small corrections add up", func() { wall.offset += 2 * time.Second }, true},
		} {
			step.do()
			if watched.hasJumped() != step.want {
				t.Errorf("%s: want a jump to be %t", step.what, step.want)
			}
		}
	})
}

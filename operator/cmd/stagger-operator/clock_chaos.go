//go:build chaos

package main

import (
	"os"
	"time"
	"unsafe"

	"k8s.io/utils/clock"
)

// Only the fault test builds this file. It may not set the machine's clock, so it sets the operator's.
func init() {
	wallClock = settableClock{offsetFile: os.Getenv("STAGGER_CLOCK_OFFSET_FILE")}
}

// settableClock is ahead of the machine's by the duration in a file.
type settableClock struct {
	clock.RealClock
	offsetFile string
}

func (c settableClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Now moves the time of day and not the monotonic reading, as setting a real clock does. Time.Add
// would move both, so this writes to the seconds in a Time's first word.
func (c settableClock) Now() time.Time {
	text, err := os.ReadFile(c.offsetFile)
	if err != nil {
		panic(err)
	}
	offset, err := time.ParseDuration(string(text))
	if err != nil {
		panic(err)
	}
	const secondsShift = 30
	now := time.Now()
	set := now
	*(*int64)(unsafe.Pointer(&set)) += int64(offset/time.Second) << secondsShift
	if !set.Equal(now) || set.Round(0).Sub(now) != offset {
		panic("time.Time is laid out differently in this version of Go")
	}
	return set
}

package chaos_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

const day = 24 * time.Hour

// tonight is reached only by a clock that is set forward.
var tonight = time.Now().Add(day / 2).UTC().Format(time.RFC3339)

// operatorClock sets the time of day of every operator that the tests start, or have started.
var operatorClock settableClock

type settableClock struct {
	file   string
	offset atomic.Int64
}

func (c *settableClock) install(dir string) error {
	c.file = filepath.Join(dir, "clock-offset")
	return errors.Join(os.Setenv("STAGGER_CLOCK_OFFSET_FILE", c.file), c.set(0))
}

func (c *settableClock) set(offset time.Duration) error {
	c.offset.Store(int64(offset))
	return errors.Join(os.WriteFile(c.file+".next", []byte(offset.String()), 0o600), os.Rename(c.file+".next", c.file))
}

func (c *settableClock) ahead() time.Duration { return time.Duration(c.offset.Load()) }

// jumpClock goes between yesterday, today and tomorrow. The API server's clock stays.
func (s *storm) jumpClock() {
	others := slices.DeleteFunc([]time.Duration{-day, 0, day}, func(offset time.Duration) bool {
		return offset == operatorClock.ahead()
	})
	s.Must(operatorClock.set(pick(s.faultDice, others)))
}

package cli

import (
	"context"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/ui/follow"
)

// settleTime gathers a burst of changes, such as a thousand Contexts stopping, into a few looks.
const settleTime = 100 * time.Millisecond

// onEachChange calls look now and after each change, until it is done. It also calls it at the time
// that look last asked for, if any.
func (s *session) onEachChange(
	ctx context.Context, watches *follow.Group, look func() (done bool, again time.Time, err error),
) error {
	for wasBroken := false; ; {
		changed := watches.Changed()
		done, again, err := look()
		if done || err != nil {
			return err
		}
		broken := watches.Err()
		if broken != nil && !wasBroken {
			s.warn("Out of date: the watch is broken and is being tried again: %v", broken)
		} else if broken == nil && wasBroken {
			s.tell("The watch works again.")
		}
		wasBroken = broken != nil

		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(again.Sub(s.now()))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
		case <-changed:
			time.Sleep(settleTime)
		}
	}
}

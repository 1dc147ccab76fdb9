package state

import (
	"context"
	"time"
)

// Leader describes this process's time as the leader.
type Leader struct {
	// Ready is closed once every watch has its first list. The other fields are set before that.
	Ready chan struct{}
	// Lifetime ends when the process stops leading.
	Lifetime context.Context
	Since    time.Time
}

// IsReady reports whether Ready is closed.
func (l *Leader) IsReady() bool {
	select {
	case <-l.Ready:
		return true
	default:
		return false
	}
}

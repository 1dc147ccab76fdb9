package queue

import (
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// FirstRetry is how soon something that did not work is tried again.
const FirstRetry = 10 * time.Second

// Refusals paces the tries of what the API server refuses.
var Refusals = timing.Backoff{First: FirstRetry, Longest: 5 * time.Minute}

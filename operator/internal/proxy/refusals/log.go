// Package refusals notices which requests RBAC refuses, and logs them as package refusal describes.
package refusals

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

// The operator reads the last 2,000 lines of the log, and these limits keep what stands within them.
const (
	repeatAfter = 10 * time.Minute
	maxStanding = 200
	// maxNames is for one verb on one kind in one namespace, and maxPaths for one verb.
	maxNames = 4
	maxPaths = 16
)

// log holds the refusals that stand. Each is kept under the request that met it, which may have asked for something
// else: an apply can be refused as a create, and any request as an impersonation.
type log struct {
	logger *slog.Logger

	mu       sync.Mutex
	standing map[refusal.Request]entry
	// limiter is for requests that are refused and allowed by turns.
	limiter *rate.Limiter
}

type entry struct {
	refused refusal.Request
	logged  time.Time
}

func newLog(logger *slog.Logger) *log {
	return &log{
		logger:   logger,
		standing: map[refusal.Request]entry{},
		limiter:  rate.NewLimiter(rate.Every(repeatAfter/maxStanding), maxStanding),
	}
}

func (l *log) isEmpty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.standing) == 0
}

func (l *log) refuse(now time.Time, asked, refused refusal.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old, stands := l.standing[asked]
	if stands && old.refused == refused && now.Sub(old.logged) < repeatAfter {
		return
	}
	if !stands && !l.makeRoom(now, refused) || !l.limiter.AllowN(now, 1) {
		return
	}
	if stands && old.refused != refused {
		l.logger.Info(refusal.Allowed, refusal.Key, old.refused)
	}
	l.standing[asked] = entry{refused: refused, logged: now}
	l.logger.Warn(refusal.Refused, refusal.Key, refused)
}

func (l *log) allow(asked refusal.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old, stands := l.standing[asked]; stands {
		delete(l.standing, asked)
		l.logger.Info(refusal.Allowed, refusal.Key, old.refused)
	}
}

// makeRoom reports whether another refusal may stand. It drops one that has not come again for long, if it must.
func (l *log) makeRoom(now time.Time, refused refusal.Request) bool {
	limit := maxNames
	if refused.Path != "" {
		limit = maxPaths
	}
	alike := 0
	for _, e := range l.standing {
		if withoutName(e.refused) == withoutName(refused) {
			alike++
		}
	}
	if alike >= limit {
		return false
	}
	if len(l.standing) < maxStanding {
		return true
	}
	for asked, e := range l.standing {
		if now.Sub(e.logged) > 2*repeatAfter {
			delete(l.standing, asked)
			return true
		}
	}
	return false
}

func withoutName(r refusal.Request) refusal.Request {
	r.Name, r.Path = "", ""
	return r
}

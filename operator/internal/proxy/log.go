package proxy

import (
	"context"
	"log"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// limited returns a logger for all but refusals. It drops lines that would push those out of the operator's sight.
func limited(logger *slog.Logger) *slog.Logger {
	return slog.New(limitedHandler{Handler: logger.Handler(), limiter: rate.NewLimiter(rate.Every(time.Minute), 20)})
}

type limitedHandler struct {
	slog.Handler
	limiter *rate.Limiter
}

func (h limitedHandler) Handle(ctx context.Context, record slog.Record) error {
	if !h.limiter.Allow() {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

// libraryLog takes the lines of net/http.
func libraryLog(logger *slog.Logger) *log.Logger { return log.New(libraryWriter{logger}, "", 0) }

type libraryWriter struct{ logger *slog.Logger }

func (w libraryWriter) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	// The command wait hangs up without a word, and so does a client that has dialed more often than it needs.
	hungUp := strings.HasSuffix(line, ": EOF") || strings.HasSuffix(line, "connection reset by peer")
	if !hungUp || !strings.HasPrefix(line, "http: TLS handshake error") && !strings.Contains(line, "reading preface") {
		w.logger.Warn("A connection failed", "error", line)
	}
	return len(p), nil
}

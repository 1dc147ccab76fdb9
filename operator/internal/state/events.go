package state

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/events"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/state/metrics"
)

const (
	// An object gets eventBurst Events of one reason at once, and then one in each eventInterval. Each
	// reason counts apart, so that a flood of repairs cannot crowd out a rollback.
	eventBurst, eventInterval = 50, time.Minute
	// maxEventBudgets bounds the memory. The budgets that are forgotten are those that were used least lately.
	maxEventBudgets = 4096
)

// Events publishes what happened as an Event, a line in the log and a metric.
type Events struct {
	writer    *events.Writer
	Collector *metrics.Collector
	budgets   *eventBudgets
}

// NewEvents gives an Events whose copies share one set of limits.
func NewEvents(writer *events.Writer, collector *metrics.Collector) Events {
	return Events{writer, collector, &eventBudgets{limiters: lru.New(maxEventBudgets)}}
}

// Publish does nothing for a nil event. about is a Context or a class, and either has the class's name.
func (e Events) Publish(ctx context.Context, about client.Object, event *action.Event) {
	if event == nil {
		return
	}
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	logr.FromContextOrDiscard(ctx).Info(event.Message, "reason", event.Reason)
	switch event.Reason {
	case action.EventSwapping:
		e.Collector.CountSwap(about.GetName())
	case action.EventRolledBack:
		e.Collector.CountRollback(about.GetName())
	}
	if !e.budgets.allow(about, event.Reason) {
		return
	}
	note := conditions.Shorten(event.Message, conditions.MaxMessage)
	err := e.writer.Add(about, events.Event{Type: kind, Reason: event.Reason, Note: note, Related: event.Related})
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot write an Event", "reason", event.Reason)
	}
}

// eventBudgets bounds the Events of each object and reason.
type eventBudgets struct {
	mu       sync.Mutex
	limiters *lru.Cache
}

func (b *eventBudgets) allow(about client.Object, reason string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := [...]string{about.GetNamespace(), about.GetName(), reason}
	known, _ := b.limiters.Get(key)
	limiter, found := known.(*rate.Limiter)
	if !found {
		limiter = rate.NewLimiter(rate.Every(eventInterval), eventBurst)
		b.limiters.Add(key, limiter)
	}
	return limiter.Allow()
}

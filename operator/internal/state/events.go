package state

import (
	"context"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/state/metrics"
)

// Events publishes what happened as an Event, a line in the log and a metric.
type Events struct {
	Recorder  events.EventRecorder
	Collector *metrics.Collector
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
	e.Recorder.Eventf(about, nil, kind, event.Reason, event.Reason, "%s", conditions.Shorten(event.Message, conditions.MaxMessage))
}

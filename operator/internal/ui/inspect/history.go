// Package inspect reads, for the command line and the dashboard, what a Context's status does not
// hold: its controller's logs, its Events, what is left over, and the operator's answer to an edit.
package inspect

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// maxEvents is how many of the latest Events History gives.
const maxEvents = 10

// History gives a Context's latest stops, starts, swaps and rollbacks, the oldest first. They are its
// Events, which most clusters keep for an hour.
func History(ctx context.Context, c client.Reader, key client.ObjectKey) ([]explain.Event, error) {
	var list corev1.EventList
	err := c.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingFields{
		"involvedObject.apiVersion": v1alpha1.GroupVersion.String(),
		"involvedObject.kind":       v1alpha1.KindContext,
		"involvedObject.name":       key.Name,
	})
	var history []explain.Event
	for _, event := range list.Items {
		at := cmp.Or(event.EventTime.Time, event.LastTimestamp.Time, event.CreationTimestamp.Time)
		if event.Series != nil {
			at = event.Series.LastObservedTime.Time
		}
		history = append(history, explain.Event{
			At:      at.UTC(),
			Reason:  event.Reason,
			Message: event.Message,
			Warning: event.Type == corev1.EventTypeWarning,
		})
	}
	slices.SortStableFunc(history, func(a, b explain.Event) int { return a.At.Compare(b.At) })
	return history[max(0, len(history)-maxEvents):], err
}

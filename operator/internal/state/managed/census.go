package managed

import (
	"context"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Census counts the objects of the kinds in every namespace. Like Read it makes no request, and lasts
// until Release is called for the class. The class is woken only when the objects can or cannot be read.
func (w *Watches) Census(lifetime context.Context, class string, manages []v1alpha1.ManagedKind) *checks.Census {
	state, watches := w.subscribe(lifetime, inventory.Owner{Class: class}, manages)
	census := &checks.Census{Loading: state.loading, Problem: state.problem, ByNamespace: map[string]checks.Count{}}
	for _, watch := range watches {
		watch.count(census.ByNamespace)
	}
	return census
}

func (w *kindWatch) count(counts map[string]checks.Count) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for namespace, entries := range w.objects {
		count := counts[namespace]
		for _, e := range entries {
			if !e.leftOut {
				count.All++
			}
			if !e.leftOut && e.ready && e.reported {
				count.Ready++
			}
		}
		counts[namespace] = count
	}
}

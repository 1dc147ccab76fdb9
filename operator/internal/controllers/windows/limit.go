package windows

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// LimitKey is the key for a pass that finds out which of a namespace's windows are over the limit.
func LimitKey(namespace string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace}
}

func isOverLimit(window *v1alpha1.ReconcileWindow, read []*v1alpha1.ReconcileWindow) bool {
	return len(read) == gate.MaxWindowObjects &&
		!slices.ContainsFunc(read, func(w *v1alpha1.ReconcileWindow) bool { return w.Name == window.Name })
}

// enqueueAcrossLimit finds the windows that another's coming or going has moved across the limit.
func (r *Reconciler) enqueueAcrossLimit(namespace string) {
	read := r.Windows.WithinLimit(namespace)
	for _, window := range r.Windows.Namespaced.Group(namespace) {
		stalled := meta.FindStatusCondition(window.Status.Conditions, v1alpha1.ConditionStalled)
		said := stalled != nil && stalled.Reason == v1alpha1.ReasonTooManyWindows
		if said != isOverLimit(window, read) {
			r.Queue.Add(queue.KeyOf(window), queue.PriorityNormal)
		}
	}
}

func (r *Reconciler) overLimitStatus(window *v1alpha1.ReconcileWindow) v1alpha1.ReconcileWindowStatus {
	set := conditions.New(window.Status.Conditions, window.Generation, r.Clock.Now())
	set.State(conditions.Stalled(v1alpha1.ReasonTooManyWindows, gate.NotRead(window.Name)))
	return v1alpha1.ReconcileWindowStatus{
		ObservedGeneration: window.Generation,
		LastValid:          window.Status.LastValid,
		Conditions:         set.List(),
	}
}

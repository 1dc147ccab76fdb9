package controller

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// A surplus window is one past the number that a namespace may have.

// windowsOf is the key for looking at which of a namespace's windows are surplus.
func windowsOf(namespace string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace}
}

func (o *operator) windowsRead(namespace string) []*v1alpha1.ReconcileWindow {
	return gate.Oldest(o.windows.Group(namespace), namespace, gate.MaxWindowObjects)
}

func isSurplus(window *v1alpha1.ReconcileWindow, read []*v1alpha1.ReconcileWindow) bool {
	return len(read) == gate.MaxWindowObjects && !slices.ContainsFunc(read, func(w *v1alpha1.ReconcileWindow) bool { return w.Name == window.Name })
}

// enqueueCrossers finds the windows that another's coming or going has moved across the limit.
func (o *operator) enqueueCrossers(namespace string) {
	read := o.windowsRead(namespace)
	for _, window := range o.windows.Group(namespace) {
		stalled := meta.FindStatusCondition(window.Status.Conditions, v1alpha1.ConditionStalled)
		if said := stalled != nil && stalled.Reason == v1alpha1.ReasonTooManyWindows; said != isSurplus(window, read) {
			o.windowQueue.add(keyOf(window), priorityNormal)
		}
	}
}

func (o *operator) surplusStatus(window *v1alpha1.ReconcileWindow) v1alpha1.ReconcileWindowStatus {
	set := conditions.New(window.Status.Conditions, window.Generation, o.Clock.Now())
	set.State(conditions.Stalled(v1alpha1.ReasonTooManyWindows, gate.NotRead(window.Name)))
	return v1alpha1.ReconcileWindowStatus{ObservedGeneration: window.Generation, LastValid: window.Status.LastValid, Conditions: set.List()}
}

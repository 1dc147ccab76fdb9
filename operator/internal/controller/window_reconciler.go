package controller

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/conditions"
	"github.com/stagger-operator/stagger/operator/internal/gate"
)

// reconcileWindow writes the status of a window object of either kind. Contexts read the windows
// themselves, and need from it only the last valid spec.
func (o *operator) reconcileWindow(ctx context.Context, key types.NamespacedName) (err error) {
	if window := o.windows.Get(key.Namespace, key.Name); window != nil {
		status := o.windowStatus(gate.Namespaced(window), &window.ObjectMeta, window.Spec, window.Status, o.contexts.Group(inNamespace(key.Namespace)))
		if !equality.Semantic.DeepEqual(status, window.Status) {
			_, err = writeStatus(ctx, o.client, o.windows, window, func(w *v1alpha1.ReconcileWindow) { w.Status = *status.DeepCopy() })
		}
		return err
	}
	if window := o.clusterWindows.Get(key.Namespace, key.Name); window != nil {
		status := o.windowStatus(gate.ClusterScoped(window), &window.ObjectMeta, window.Spec, window.Status, o.contexts.All())
		if !equality.Semantic.DeepEqual(status, window.Status) {
			_, err = writeStatus(ctx, o.client, o.clusterWindows, window, func(w *v1alpha1.ClusterReconcileWindow) { w.Status = *status.DeepCopy() })
		}
		return err
	}
	o.windowQueue.wakeAt(key, time.Time{}, priorityNormal)
	return nil
}

func (o *operator) windowStatus(window *gate.WindowObject, object *metav1.ObjectMeta, spec v1alpha1.ReconcileWindowSpec,
	last v1alpha1.ReconcileWindowStatus, contexts []*v1alpha1.Context,
) v1alpha1.ReconcileWindowStatus {
	now := o.Clock.Now()
	described := gate.Describe(window, now)
	o.windowQueue.wakeAt(keyOf(object), described.Wake, priorityNormal)

	status := v1alpha1.ReconcileWindowStatus{ObservedGeneration: object.Generation, Active: described.Active, LastValid: &spec}
	if !described.NextChange.IsZero() {
		status.NextChange = &metav1.Time{Time: described.NextChange.Truncate(time.Second)}
	}
	for _, tenantContext := range contexts {
		in := gate.Input{Context: tenantContext, Class: o.classes.Get("", tenantContext.Name), ClusterName: o.ClusterName}
		if namespace := o.namespaces.Get("", tenantContext.Namespace); namespace != nil {
			in.Namespace = namespace
		}
		if gate.Reaches(window, in) {
			status.Contexts++
		}
	}

	state := conditions.Ready(v1alpha1.ReasonReady, strings.Join(described.Warnings, "; "))
	if described.Err != nil {
		consequence := "the Contexts that it reaches hold their state until it is corrected"
		if status.LastValid = last.LastValid; status.LastValid != nil {
			consequence = "its last valid form stays in force until it is corrected"
		}
		state = conditions.Stalled(v1alpha1.ReasonInvalidWindow, fmt.Sprintf("%v; %s", described.Err, consequence))
	}
	set := conditions.New(last.Conditions, object.Generation, now)
	set.State(state)
	status.Conditions = set.List()
	return status
}

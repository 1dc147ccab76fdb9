package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// reconcileWindow writes the status of a window object of either kind. Contexts read the windows
// themselves, and need from it only the last valid spec.
func (o *operator) reconcileWindow(ctx context.Context, key types.NamespacedName) (err error) {
	if key == windowsOf(key.Namespace) {
		o.enqueueCrossers(key.Namespace)
		return nil
	}
	if window := o.windows.Get(key.Namespace, key.Name); window != nil {
		var status v1alpha1.ReconcileWindowStatus
		if isSurplus(window, o.windowsRead(key.Namespace)) {
			status = o.surplusStatus(window)
		} else {
			status = o.windowStatus(gate.Namespaced(window), &window.ObjectMeta, window.Spec, window.Status, o.contexts.Group(inNamespace(key.Namespace)))
		}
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
	var refusals []string
	for _, tenantContext := range contexts {
		in := gate.Input{Context: tenantContext, Class: o.classes.Get("", tenantContext.Name), ClusterName: o.ClusterName}
		if namespace := o.namespaces.Get("", tenantContext.Namespace); namespace != nil {
			in.Namespace = namespace
		}
		if !gate.Reaches(window, in) {
			continue
		}
		if status.Contexts++; len(spec.Objects) == 0 {
			continue
		}
		if why := o.cannotHold(object, in, now); why != "" {
			refusals = append(refusals, fmt.Sprintf("in Context %s, %s", keyOf(tenantContext), why))
		}
	}

	state := conditions.Ready(v1alpha1.ReasonReady, strings.Join(described.Warnings, "; "))
	if len(refusals) > 0 {
		state = conditions.Stalled(v1alpha1.ReasonObjectWindowRefused, slices.Min(refusals))
	}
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

// cannotHold says why one Context does not hold a window's objects, so that the window's own status
// lets nobody believe them safe.
func (o *operator) cannotHold(window *metav1.ObjectMeta, in gate.Input, now time.Time) string {
	in.Manages = plan.Manages(in.Class, o.contextRecords.Load(ownerOf(keyOf(in.Context))).Value)
	if own := o.windows.Get(window.Namespace, window.Name); own != nil {
		in.Windows = []v1alpha1.ReconcileWindow{*own}
	} else if own := o.clusterWindows.Get("", window.Name); own != nil {
		in.ClusterWindows = []v1alpha1.ClusterReconcileWindow{*own}
	}
	if problem := gate.Evaluate(in, now).Problem; problem != nil {
		return problem.Message
	}
	_, problem := o.loadMarkers(in.Context.Namespace).Value.Of(in.Context.Name)
	return problem
}

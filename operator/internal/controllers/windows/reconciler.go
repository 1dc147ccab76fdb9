// Package windows writes the status of ReconcileWindows and ClusterReconcileWindows.
package windows

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/update"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// Reconciler makes the passes over window objects of both kinds.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock
	Queue  *queue.Queue

	Windows        state.Windows
	Contexts       state.Contexts
	Classes        *cache.Cache[v1alpha1.ControllerClass]
	Namespaces     state.Namespaces
	ContextRecords state.ContextRecords
	MarkerRecords  state.MarkerRecords
}

// Reconcile writes the status of a window object of either kind. Contexts read the windows
// themselves, and need from it only the last valid spec.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) (err error) {
	if key == LimitKey(key.Namespace) {
		r.enqueueAcrossLimit(key.Namespace)
		return nil
	}
	if window := r.Windows.Namespaced.Get(key.Namespace, key.Name); window != nil {
		var status v1alpha1.ReconcileWindowStatus
		if isOverLimit(window, r.Windows.WithinLimit(key.Namespace)) {
			status = r.overLimitStatus(window)
		} else {
			status = r.windowStatus(gate.Namespaced(window), &window.ObjectMeta, window.Spec, window.Status,
				r.Contexts.InNamespace(key.Namespace))
		}
		if !equality.Semantic.DeepEqual(status, window.Status) {
			_, err = update.Status(ctx, r.Client, r.Windows.Namespaced, window, func(w *v1alpha1.ReconcileWindow) {
				w.Status = *status.DeepCopy()
			})
		}
		return err
	}
	if window := r.Windows.Cluster.Get(key.Namespace, key.Name); window != nil {
		status := r.windowStatus(gate.ClusterScoped(window), &window.ObjectMeta, window.Spec,
			window.Status, r.Contexts.All())
		if !equality.Semantic.DeepEqual(status, window.Status) {
			_, err = update.Status(ctx, r.Client, r.Windows.Cluster, window, func(w *v1alpha1.ClusterReconcileWindow) {
				w.Status = *status.DeepCopy()
			})
		}
		return err
	}
	r.Queue.WakeAt(key, time.Time{}, queue.PriorityNormal)
	return nil
}

func (r *Reconciler) windowStatus(
	window *gate.WindowObject, object *metav1.ObjectMeta, spec v1alpha1.ReconcileWindowSpec,
	last v1alpha1.ReconcileWindowStatus, contexts []*v1alpha1.Context,
) v1alpha1.ReconcileWindowStatus {
	now := r.Clock.Now()
	described := gate.Describe(window, now)
	r.Queue.WakeAt(queue.KeyOf(object), described.Wake, queue.PriorityNormal)

	status := v1alpha1.ReconcileWindowStatus{
		ObservedGeneration: object.Generation,
		Active:             described.Active,
		LastValid:          &spec,
	}
	if !described.NextChange.IsZero() {
		status.NextChange = &metav1.Time{Time: described.NextChange.Truncate(time.Second)}
	}
	var refusals []string
	for _, tenantContext := range contexts {
		in := gate.Input{
			Context:     tenantContext,
			Class:       r.Classes.Get("", tenantContext.Name),
			ClusterName: r.Windows.ClusterName,
		}
		if namespace := r.Namespaces.Get("", tenantContext.Namespace); namespace != nil {
			in.Namespace = namespace
		}
		if !gate.Reaches(window, in) {
			continue
		}
		status.Contexts++
		if len(spec.Objects) == 0 {
			continue
		}
		if why := r.cannotHold(object, in, now); why != "" {
			refusals = append(refusals, fmt.Sprintf("in Context %s, %s", queue.KeyOf(tenantContext), why))
		}
	}

	outcome := conditions.Ready(v1alpha1.ReasonReady, strings.Join(described.Warnings, "; "))
	if r.Windows.ClusterName == "" && window.NeedsClusterName() {
		outcome = conditions.Stalled(v1alpha1.ReasonClusterNameMissing, "the window "+gate.MissingClusterName)
	}
	if len(refusals) > 0 {
		outcome = conditions.Stalled(v1alpha1.ReasonObjectWindowRefused, slices.Min(refusals))
	}
	if described.Err != nil {
		consequence := "the Contexts that it reaches hold their state until it is corrected"
		status.LastValid = last.LastValid
		if status.LastValid != nil {
			consequence = "its last valid form stays in force until it is corrected"
		}
		outcome = conditions.Stalled(v1alpha1.ReasonInvalidWindow, fmt.Sprintf("%v; %s", described.Err, consequence))
	}
	set := conditions.New(last.Conditions, object.Generation, now)
	set.State(outcome)
	status.Conditions = set.List()
	return status
}

// cannotHold says why one Context does not hold a window's objects, so that the window's own status
// lets nobody believe them safe.
func (r *Reconciler) cannotHold(window *metav1.ObjectMeta, in gate.Input, now time.Time) string {
	in.Manages = situation.Manages(in.Class, r.ContextRecords.Load(state.OwnerOf(queue.KeyOf(in.Context))).Value)
	if own := r.Windows.Namespaced.Get(window.Namespace, window.Name); own != nil {
		in.Windows = []v1alpha1.ReconcileWindow{*own}
	} else if own := r.Windows.Cluster.Get("", window.Name); own != nil {
		in.ClusterWindows = []v1alpha1.ClusterReconcileWindow{*own}
	}
	if problem := gate.Evaluate(in, now).Problem; problem != nil {
		return problem.Message
	}
	_, problem := r.MarkerRecords.InNamespace(in.Context.Namespace).Value.Of(in.Context.Name)
	return problem
}

package example

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stagger-operator/stagger/pkg/suspend"
)

const (
	finalizer = "example.stagger.dev/cleanup"
	// writtenBy is the annotation that names the version of the controller that wrote a ConfigMap.
	writtenBy = "example.stagger.dev/written-by"
)

type reconciler struct {
	client  client.Client
	version string
}

func newReconciler(c client.Client, version string) reconcile.Reconciler {
	r := &reconciler{client: c, version: version}
	return suspend.Guard[*Widget]{
		Client:               c,
		Conditions:           func(w *Widget) *[]metav1.Condition { return &w.Status.Conditions },
		LastHandledReconcile: func(w *Widget) *string { return &w.Status.LastHandledReconcile },
		Children:             r.children,
	}.Wrap(r)
}

func (r *reconciler) Reconcile(ctx context.Context, widget *Widget) (reconcile.Result, error) {
	log.FromContext(ctx).V(1).Info("reconciling", "generation", widget.Generation)
	if widget.DeletionTimestamp != nil {
		return reconcile.Result{}, r.finalize(ctx, widget)
	}
	if controllerutil.AddFinalizer(widget, finalizer) {
		if err := r.client.Update(ctx, widget); err != nil {
			return reconcile.Result{}, err
		}
	}
	writeErr := r.writeConfigMap(ctx, widget)
	if err := r.report(ctx, widget, writeErr); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, writeErr
}

func (r *reconciler) writeConfigMap(ctx context.Context, widget *Widget) error {
	configMap := configMapOf(widget)
	outcome, err := controllerutil.CreateOrUpdate(ctx, r.client, configMap, func() error {
		if configMap.ResourceVersion != "" && !metav1.IsControlledBy(configMap, widget) {
			return fmt.Errorf("ConfigMap %s is not this Widget's; delete it or choose another name", configMap.Name)
		}
		metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, writtenBy, r.version)
		configMap.Data = map[string]string{"message": widget.Spec.Message}
		return controllerutil.SetControllerReference(widget, configMap, r.client.Scheme())
	})
	if err == nil && outcome != controllerutil.OperationResultNone {
		log.FromContext(ctx).Info("wrote the ConfigMap", "outcome", outcome)
	}
	return err
}

func (r *reconciler) report(ctx context.Context, widget *Widget, writeErr error) error {
	before := widget.DeepCopyObject().(*Widget)
	ready := metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionTrue,
		Reason:             "Written",
		ObservedGeneration: widget.Generation,
	}
	if writeErr != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "NotWritten", writeErr.Error()
	}
	meta.SetStatusCondition(&widget.Status.Conditions, ready)
	widget.Status.ControllerVersion = r.version
	widget.Status.ObservedMessage = widget.Spec.Message
	widget.Status.ObservedGeneration = widget.Generation
	if equality.Semantic.DeepEqual(before.Status, widget.Status) {
		return nil
	}
	return r.client.Status().Update(ctx, widget)
}

// finalize stands for the clean-up that a real controller does outside the cluster.
func (r *reconciler) finalize(ctx context.Context, widget *Widget) error {
	if !controllerutil.RemoveFinalizer(widget, finalizer) {
		return nil
	}
	children, err := r.children(ctx, widget)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := r.client.Delete(ctx, child.Object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return client.IgnoreNotFound(r.client.Update(ctx, widget))
}

func (r *reconciler) children(ctx context.Context, widget *Widget) ([]suspend.Child, error) {
	configMap := configMapOf(widget)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(configMap), configMap)
	if err != nil || !metav1.IsControlledBy(configMap, widget) {
		return nil, client.IgnoreNotFound(err)
	}
	return []suspend.Child{{Object: configMap}}, nil
}

func configMapOf(widget *Widget) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
}

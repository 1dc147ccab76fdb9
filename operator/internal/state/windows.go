package state

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Windows are the caches of both kinds of window object.
type Windows struct {
	Namespaced *cache.Cache[v1alpha1.ReconcileWindow]
	Cluster    *cache.Cache[v1alpha1.ClusterReconcileWindow]
	// ClusterName is what a window's appliesTo.clusters is matched against.
	ClusterName string
}

func newWindows(clusterName string, h Handler) Windows {
	return Windows{
		ClusterName: clusterName,
		Namespaced: cache.New(cache.Options[v1alpha1.ReconcileWindow]{
			Object: &v1alpha1.ReconcileWindow{}, List: &v1alpha1.ReconcileWindowList{},
			Reduce: cache.Whole[v1alpha1.ReconcileWindow], OnChange: h.WindowChanged,
			Groups: func(w *v1alpha1.ReconcileWindow) []string { return []string{w.Namespace} },
		}),
		Cluster: cache.New(cache.Options[v1alpha1.ClusterReconcileWindow]{
			Object: &v1alpha1.ClusterReconcileWindow{}, List: &v1alpha1.ClusterReconcileWindowList{},
			Reduce: cache.Whole[v1alpha1.ClusterReconcileWindow], OnChange: h.ClusterWindowChanged,
		}),
	}
}

// WithinLimit gives those of a namespace's windows that are obeyed, which are the oldest.
func (w Windows) WithinLimit(namespace string) []*v1alpha1.ReconcileWindow {
	return gate.Oldest(w.Namespaced.Group(namespace), namespace, gate.MaxWindowObjects)
}

// GateInput gathers what decides whether a Context may run.
func (w Windows) GateInput(
	context *v1alpha1.Context, namespace metav1.Object, class *v1alpha1.ControllerClass, stored *record.Context,
) gate.Input {
	// The gate gets one window more than it obeys, so that it can tell that there are too many.
	windows := gate.Oldest(w.Namespaced.Group(context.Namespace), context.Namespace, gate.MaxWindowObjects+1)
	return gate.Input{
		Context:        context,
		Namespace:      namespace,
		Class:          class,
		ClusterName:    w.ClusterName,
		Manages:        situation.Manages(class, stored),
		Windows:        cache.Values(windows),
		ClusterWindows: cache.Values(w.Cluster.All()),
	}
}

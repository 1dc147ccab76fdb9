package controller

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// watches is the operator's view of the cluster.
type watches struct {
	contexts       *cache.Cache[v1alpha1.Context]
	classes        *cache.Cache[v1alpha1.ControllerClass]
	windows        *cache.Cache[v1alpha1.ReconcileWindow]
	clusterWindows *cache.Cache[v1alpha1.ClusterReconcileWindow]
	namespaces     *cache.Cache[metav1.ObjectMeta]
	pods           *cache.Cache[inventory.Pod]

	// perNamespace and shared hold and write the applied objects.
	perNamespace, shared *apply.Applier

	contextRecords     *store.Records[record.Context]
	classRecords       *store.Records[record.Class]
	markerRecords      *store.Records[record.Markers]
	packages, settings *store.Blobs
}

func ofClass(class string) string         { return "class/" + class }
func inNamespace(namespace string) string { return "namespace/" + namespace }

func newWatches(o *operator) *watches {
	namespace, namespaceList := cache.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return &watches{
		contexts: cache.New(cache.Options[v1alpha1.Context]{
			Object: &v1alpha1.Context{}, List: &v1alpha1.ContextList{},
			Reduce: cache.Whole[v1alpha1.Context], OnChange: o.contextChanged,
			Groups: func(c *v1alpha1.Context) []string { return []string{ofClass(c.Name), inNamespace(c.Namespace)} },
		}),
		classes: cache.New(cache.Options[v1alpha1.ControllerClass]{
			Object: &v1alpha1.ControllerClass{}, List: &v1alpha1.ControllerClassList{},
			Reduce: cache.Whole[v1alpha1.ControllerClass], OnChange: o.classChanged,
		}),
		windows: cache.New(cache.Options[v1alpha1.ReconcileWindow]{
			Object: &v1alpha1.ReconcileWindow{}, List: &v1alpha1.ReconcileWindowList{},
			Reduce: cache.Whole[v1alpha1.ReconcileWindow], OnChange: o.windowChanged,
			Groups: func(w *v1alpha1.ReconcileWindow) []string { return []string{w.Namespace} },
		}),
		clusterWindows: cache.New(cache.Options[v1alpha1.ClusterReconcileWindow]{
			Object: &v1alpha1.ClusterReconcileWindow{}, List: &v1alpha1.ClusterReconcileWindowList{},
			Reduce: cache.Whole[v1alpha1.ClusterReconcileWindow], OnChange: o.clusterWindowChanged,
		}),
		namespaces: cache.New(cache.Options[metav1.ObjectMeta]{
			Object: namespace, List: namespaceList, Reduce: reduceNamespace, OnChange: o.namespaceChanged,
		}),
		pods: cache.New(cache.Options[inventory.Pod]{
			Object: &corev1.Pod{}, List: &corev1.PodList{}, Filter: []client.ListOption{client.HasLabels{v1alpha1.ContextLabel}},
			Reduce: apply.ReducePod, OnChange: o.podChanged,
			Groups: func(pod *inventory.Pod) []string { return []string{apply.Group(pod.Owner)} },
		}),
		perNamespace:   apply.New(apply.NewIndex(o.client, v1alpha1.ContextLabel, func(live *inventory.Live) { o.enqueueOwner(live.Owner) })),
		shared:         apply.New(apply.NewIndex(o.client, v1alpha1.ClassLabel, o.sharedObjectChanged)),
		contextRecords: store.NewRecords(o.client, o.Namespace, "context", o.contextRecordChanged),
		classRecords:   store.NewRecords(o.client, o.Namespace, "class", o.classRecordChanged),
		markerRecords:  store.NewRecords(o.client, o.Namespace, "markers", o.markerRecordChanged),
		packages:       store.NewBlobs(o.client, o.Namespace, "package", func(class string) { o.catalogQueue.add(classKey(class), priorityNormal) }),
		settings:       store.NewBlobs(o.client, o.Namespace, "settings", o.enqueueClass),
	}
}

func reduceNamespace(object client.Object) *metav1.ObjectMeta {
	annotations := object.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !isStaggers(key) })
	return &metav1.ObjectMeta{
		Name: object.GetName(), Labels: object.GetLabels(), Annotations: annotations, DeletionTimestamp: object.GetDeletionTimestamp(),
	}
}

// startWatches runs every watch, and gives the channels that close as each has its first list.
func (w *watches) startWatches(ctx context.Context, c client.WithWatch) []<-chan struct{} {
	synced := append(w.perNamespace.Start(ctx), w.shared.Start(ctx)...)
	for _, watch := range []interface {
		Run(context.Context, client.WithWatch)
		Synced() <-chan struct{}
	}{w.contexts, w.classes, w.windows, w.clusterWindows, w.namespaces, w.pods, w.contextRecords, w.classRecords, w.markerRecords, w.packages, w.settings} {
		go watch.Run(ctx, c)
		synced = append(synced, watch.Synced())
	}
	return synced
}

func values[T any](pointers []*T) []T {
	list := make([]T, len(pointers))
	for i, pointer := range pointers {
		list[i] = *pointer
	}
	return list
}

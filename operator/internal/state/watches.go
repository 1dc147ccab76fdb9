// Package state holds what the controllers share: the watches, the compiled templates, and what
// each reconciler has found out for the others. All of it follows from the cluster, and is filled
// again after a restart.
package state

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Watches is the operator's view of the cluster.
type Watches struct {
	Contexts   Contexts
	Classes    *cache.Cache[v1alpha1.ControllerClass]
	Windows    Windows
	Namespaces Namespaces
	CRDs       *cache.Cache[CRD]
	Protection Protection
	Pods       *Pods
	Quotas     Quotas

	// PerNamespace and Shared hold and write the applied objects.
	PerNamespace, Shared *apply.Applier

	ContextRecords     ContextRecords
	ClassRecords       *store.Records[record.Class]
	MarkerRecords      MarkerRecords
	Packages, Settings *store.Blobs
	Renders, Generated *store.Blobs

	NotificationRecords *store.Records[record.Notifications]
}

// Handler hears of every change that a watch brings, with nil for an absent object. No method may block.
type Handler interface {
	ContextChanged(before, after *v1alpha1.Context)
	ClassChanged(before, after *v1alpha1.ControllerClass)
	WindowChanged(before, after *v1alpha1.ReconcileWindow)
	ClusterWindowChanged(before, after *v1alpha1.ClusterReconcileWindow)
	NamespaceChanged(before, after *metav1.ObjectMeta)
	CRDChanged(before, after *CRD)
	ProtectionChanged()
	PodChanged(before, after *inventory.Pod)
	PerNamespaceObjectChanged(*inventory.Live)
	SharedObjectChanged(*inventory.Live)
	ContextRecordChanged(owner inventory.Owner, before, after *record.Context)
	ClassRecordChanged(owner inventory.Owner, before, after *record.Class)
	MarkerRecordChanged(owner inventory.Owner, before, after *record.Markers)
	NotificationRecordChanged(owner inventory.Owner, before, after *record.Notifications)
	PackageLost(class string)
	SettingsLost(class string)
}

// NewWatches gives empty watches. namespace is the operator's own.
func NewWatches(
	c client.WithWatch, apis discovery.DiscoveryInterface, namespace, clusterName string, h Handler,
) *Watches {
	return &Watches{
		Quotas:   newQuotas(),
		Contexts: newContexts(h.ContextChanged),
		Classes: cache.New(cache.Options[v1alpha1.ControllerClass]{
			Object: &v1alpha1.ControllerClass{}, List: &v1alpha1.ControllerClassList{},
			Reduce: cache.Whole[v1alpha1.ControllerClass], OnChange: h.ClassChanged,
		}),
		Windows:      newWindows(clusterName, h),
		Namespaces:   newNamespaces(c, h.NamespaceChanged),
		CRDs:         newCRDs(h.CRDChanged),
		Protection:   newProtection(h.ProtectionChanged),
		Pods:         newPods(h.PodChanged),
		PerNamespace: apply.New(apply.NewIndex(c, apis, v1alpha1.ContextLabel, h.PerNamespaceObjectChanged)),
		Shared:       apply.New(apply.NewIndex(c, apis, v1alpha1.ClassLabel, h.SharedObjectChanged)),
		ContextRecords: ContextRecords{
			store.NewRecords(c, namespace, "context", record.ContextFromV1, h.ContextRecordChanged),
		},
		ClassRecords: store.NewRecords(c, namespace, "class", record.ClassFromV1, h.ClassRecordChanged),
		MarkerRecords: MarkerRecords{
			store.NewRecords(c, namespace, "markers", record.Unchanged[record.Markers], h.MarkerRecordChanged),
		},
		Packages: store.NewBlobs(c, namespace, "package", h.PackageLost),
		Settings: store.NewBlobs(c, namespace, "settings", h.SettingsLost),
		// A render that is lost is made again when it is next needed.
		Renders:   store.NewBlobs(c, namespace, "render", func(string) {}),
		Generated: store.NewBlobs(c, namespace, "generated", func(string) {}),

		NotificationRecords: store.NewRecords(c, namespace, "notifications", record.Unchanged[record.Notifications],
			h.NotificationRecordChanged),
	}
}

// Start runs every watch. It gives, by a name for each, the channel that closes at its first list.
func (w *Watches) Start(ctx context.Context, c client.WithWatch) map[string]<-chan struct{} {
	warmUpOwnKinds(ctx, c)
	synced := map[string]<-chan struct{}{}
	for i, channel := range append(w.PerNamespace.Start(ctx), w.Shared.Start(ctx)...) {
		synced[fmt.Sprintf("workloads (watch %d)", i+1)] = channel
	}
	for name, watch := range map[string]interface {
		Run(context.Context, client.WithWatch)
		Synced() <-chan struct{}
	}{
		"Contexts":                          w.Contexts,
		"ControllerClasses":                 w.Classes,
		"ReconcileWindows":                  w.Windows.Namespaced,
		"ClusterReconcileWindows":           w.Windows.Cluster,
		"Namespaces":                        w.Namespaces,
		"CRDs":                              w.CRDs,
		"Pods":                              w.Pods,
		"ResourceQuotas":                    w.Quotas,
		"Context records":                   w.ContextRecords,
		"class records":                     w.ClassRecords,
		"marker records":                    w.MarkerRecords,
		"stored packages":                   w.Packages,
		"stored settings":                   w.Settings,
		"stored renders":                    w.Renders,
		"generated values":                  w.Generated,
		"notification records":              w.NotificationRecords,
		"ValidatingAdmissionPolicies":       w.Protection.Policy,
		"ValidatingAdmissionPolicyBindings": w.Protection.Binding,
	} {
		go watch.Run(ctx, c)
		synced[name] = watch.Synced()
	}
	return synced
}

// warmUpOwnKinds saves a second after an installation. The API server starts its cache of a custom kind at the
// first request, and tells a watch that comes before the cache is ready to try again a second later.
func warmUpOwnKinds(ctx context.Context, c client.Reader) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, list := range []client.ObjectList{
		&v1alpha1.ReconcileWindowList{}, &v1alpha1.ClusterReconcileWindowList{},
		&v1alpha1.ControllerClassList{}, &v1alpha1.ContextList{},
	} {
		_ = c.List(ctx, list, client.Limit(1)) // The watch reports whatever is wrong.
	}
}

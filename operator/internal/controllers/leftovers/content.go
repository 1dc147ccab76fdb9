package leftovers

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/cleanup"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/kinds"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// findContent names the first object that keeps a namespace, or the first kind of which nobody can tell.
func (r *Reconciler) findContent(ctx context.Context, namespace string) (keep string) {
	served, unreadable, err := kinds.Deletable(r.Discovery, true)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot look into the namespace")
		return "the cluster's kinds cannot be listed"
	}
	// The core kinds come first, so that a namespace with keys or claims costs only a few requests.
	for _, kind := range slices.DeleteFunc(served,
		func(kind schema.GroupVersionKind) bool { return cleanup.IsTransient(kind.GroupKind()) }) {
		err := cache.EachMetadata(ctx, r.Client, kind, func(object *metav1.PartialObjectMetadata) bool {
			if cleanup.Keeps(kind.GroupKind(), object) {
				keep = "it holds " + kind.Kind + " " + object.Name
			}
			return keep == ""
		}, client.InNamespace(namespace))
		if keep != "" {
			return keep
		} else if err != nil {
			unreadable = append(unreadable, kind.GroupKind().String())
		}
	}
	if len(unreadable) > 0 {
		return "the operator cannot list " + policy.Some(unreadable)
	}
	return ""
}

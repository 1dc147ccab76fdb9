package dashboard

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/follow"
)

// cluster is what the user may see. A list that they may not read is nil.
type cluster struct {
	*follow.Group
	// only names the namespaces that are watched. It is empty for all.
	only           []string
	contexts       *follow.List[v1alpha1.Context, *v1alpha1.Context]
	classes        *follow.List[v1alpha1.ControllerClass, *v1alpha1.ControllerClass]
	windows        *follow.List[v1alpha1.ReconcileWindow, *v1alpha1.ReconcileWindow]
	clusterWindows *follow.List[v1alpha1.ClusterReconcileWindow, *v1alpha1.ClusterReconcileWindow]
	namespaces     *follow.List[corev1.Namespace, *corev1.Namespace]
}

func watchCluster(ctx context.Context, options Options) (*cluster, error) {
	c := &cluster{Group: follow.NewGroup(options.Client)}
	var err error
	if !options.OnlyNamespaces {
		c.contexts, err = follow.Start[v1alpha1.Context](ctx, c.Group, &v1alpha1.ContextList{})
	}
	var within, named []client.ListOption
	if options.OnlyNamespaces || apierrors.IsForbidden(err) {
		c.only = options.Namespaces
		for _, name := range c.only {
			within = append(within, client.InNamespace(name))
			named = append(named, client.MatchingFields{"metadata.name": name})
		}
		c.contexts, err = follow.Start[v1alpha1.Context](ctx, c.Group, &v1alpha1.ContextList{}, within...)
	}
	if err != nil {
		return nil, err
	}

	var errs [4]error
	c.classes, errs[0] = follow.Start[v1alpha1.ControllerClass](ctx, c.Group, &v1alpha1.ControllerClassList{})
	c.windows, errs[1] = follow.Start[v1alpha1.ReconcileWindow](ctx, c.Group, &v1alpha1.ReconcileWindowList{},
		within...)
	c.clusterWindows, errs[2] = follow.Start[v1alpha1.ClusterReconcileWindow](ctx, c.Group,
		&v1alpha1.ClusterReconcileWindowList{})
	c.namespaces, errs[3] = follow.Start[corev1.Namespace](ctx, c.Group, &corev1.NamespaceList{}, named...)
	for _, listErr := range errs {
		if !apierrors.IsForbidden(listErr) {
			err = errors.Join(err, listErr)
		}
	}
	return c, err
}

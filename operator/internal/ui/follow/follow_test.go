package follow

import (
	"context"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestOnlyARefusedWatchCountsAsBroken(t *testing.T) {
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Stop()
	server, err := client.NewWithWatch(cluster.Config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}

	var group *Group
	var refusedStream, reportedStream atomic.Bool
	listed := make(chan struct{})
	group = NewGroup(interceptor.NewClient(server, interceptor.Funcs{
		// Every Kubernetes refuses this watch as one without WatchList refuses a streamed list.
		Watch: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
			raw := *new(client.ListOptions).ApplyOptions(options).AsListOptions()
			if raw.SendInitialEvents == nil {
				<-listed
			}
			raw.ResourceVersionMatch = "Unknown"
			w, err := c.Watch(ctx, list, &client.ListOptions{Raw: &raw})
			if raw.SendInitialEvents != nil && apierrors.IsInvalid(err) {
				refusedStream.Store(true)
			}
			return w, err
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			reportedStream.Store(group.Err() != nil)
			return c.List(ctx, list, options...)
		},
	}))
	namespaces, err := Start[corev1.Namespace](t.Context(), group, &corev1.NamespaceList{})
	if err != nil {
		t.Fatal(err)
	}
	if !refusedStream.Load() || reportedStream.Load() {
		t.Errorf("the streamed list was refused: %t, and reported: %t", refusedStream.Load(), reportedStream.Load())
	}
	if len(namespaces.All()) == 0 {
		t.Error("the plain list gave no namespace")
	}

	close(listed)
	for changed := group.Changed(); group.Err() == nil; changed = group.Changed() {
		<-changed
	}
	if !apierrors.IsInvalid(group.Err()) {
		t.Errorf("the refused watch is reported as %v", group.Err())
	}
}

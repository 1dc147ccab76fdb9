package scenario

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// follow passes on every change of the lists' kinds, from now until the context ends.
func (o *Observer) follow(ctx context.Context, c client.WithWatch, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := c.List(ctx, list); err != nil {
			return err
		}
		watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return c.Watch(ctx, list, &client.ListOptions{Raw: &options})
			},
		})
		if err != nil {
			return err
		}
		go func() {
			for event := range watcher.ResultChan() {
				if object, ok := event.Object.(client.Object); ok {
					o.See(object, event.Type != watch.Deleted)
				}
			}
			if ctx.Err() == nil {
				o.blind.Store(true)
			}
		}()
	}
	return nil
}

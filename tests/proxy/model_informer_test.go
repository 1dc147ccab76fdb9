package proxy_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// informer is client-go's Reflector, which does all of an informer's listing and watching, with a store that checks
// what it is told. A SharedInformer has no way to shorten the seconds that it waits after each fault.
type informer struct {
	name, selector string
	streamed       bool
	model          *model

	mu      sync.Mutex
	objects map[types.UID]uint64
	lists   int
}

func (i *informer) IsWatchListSemanticsUnSupported() bool { return !i.streamed }

func (i *informer) run(ctx context.Context, config *rest.Config) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return markingTransport{next, i} })
	objects := dynamic.NewForConfigOrDie(config).Resource(i.model.resource)
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = i.selector
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = i.selector
			return objects.Watch(ctx, options)
		},
	}, i)
	reflector := cache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, i,
		cache.ReflectorOptions{Backoff: &wait.Backoff{Duration: 10 * time.Millisecond}})
	reflector.WatchListPageSize = 4
	reflector.RunWithContext(ctx)
}

type markingTransport struct {
	next     http.RoundTripper
	informer *informer
}

func (t markingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(clientHeader, t.informer.name)
	if query := r.URL.Query(); t.informer.model.naive && !query.Has("sendInitialEvents") {
		r.Header.Set(versionHeader, query.Get("resourceVersion"))
	}
	return t.next.RoundTrip(r)
}

func (i *informer) Add(object any) error { return i.Update(object) }

func (i *informer) Update(object any) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	uid, version := i.identify(object)
	if version <= i.objects[uid] {
		i.model.report(i, repeated, fmt.Sprintf("%s at %d after %d", uid, version, i.objects[uid]))
	}
	i.objects[uid] = version
	return nil
}

func (i *informer) Delete(object any) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	uid, _ := i.identify(object)
	if _, known := i.objects[uid]; !known {
		i.model.report(i, repeated, fmt.Sprint("the deletion of ", uid))
	}
	i.remove(uid)
	return nil
}

func (i *informer) Replace(list []any, _ string) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.lists++
	listed := map[types.UID]uint64{}
	for _, object := range list {
		uid, version := i.identify(object)
		if version < i.objects[uid] {
			i.model.report(i, repeated, fmt.Sprintf("%s listed at %d after %d", uid, version, i.objects[uid]))
		}
		listed[uid] = version
	}
	for uid := range i.objects {
		if _, kept := listed[uid]; !kept {
			i.remove(uid)
		}
	}
	i.objects = listed
	return nil
}

func (i *informer) Resync() error { return nil }

func (i *informer) remove(uid types.UID) {
	if !i.model.hasLeft(uid, i.objects[uid], i.selector) {
		i.model.report(i, invented, string(uid))
	}
	delete(i.objects, uid)
}

func (i *informer) identify(object any) (types.UID, uint64) {
	o := object.(metav1.Object)
	if o.GetNamespace() != i.model.a && o.GetNamespace() != i.model.b {
		i.model.report(i, foreign, o.GetNamespace())
	}
	return o.GetUID(), versionOf(o)
}

func (i *informer) snapshot() (objects map[types.UID]uint64, lists int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return maps.Clone(i.objects), i.lists
}

func versionOf(object metav1.Object) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return version
}

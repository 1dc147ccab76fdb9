package standin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const workers = 8

// Options says where the node runs.
type Options struct {
	// Config must be an administrator's.
	Config *rest.Config
	// Dir receives node.log, and NAMESPACE_POD_CONTAINER.log for each local process.
	Dir string
	// ExampleController is the path of the program that stands for that image.
	ExampleController string
}

// Node is a running stand-in node.
type Node struct {
	options Options
	client  kubernetes.Interface
	pods    corelisters.PodLister
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]
	log     *slog.Logger
	logFile *os.File
	cancel  context.CancelFunc
	running sync.WaitGroup

	logServer *httptest.Server

	// sandboxes maps a cache.ObjectName to a *sandbox. The queue gives a name to one
	// worker at a time, so a sandbox needs no lock.
	sandboxes sync.Map
}

// Start registers the Node and serves pods until Stop. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Node, error) {
	config := rest.CopyConfig(options.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent = "stand-in-node"
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(options.Dir, 0o750); err != nil {
		return nil, err
	}
	logFile, err := os.Create(filepath.Join(options.Dir, "node.log"))
	if err != nil {
		return nil, err
	}

	informer := coreinformers.NewPodInformer(client, corev1.NamespaceAll, 0, cache.Indexers{})
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	n := &Node{
		options: options,
		client:  client,
		pods:    corelisters.NewPodLister(informer.GetIndexer()),
		queue:   workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
		log:     slog.New(slog.NewTextHandler(logFile, nil)),
		logFile: logFile,
		cancel:  cancel,
	}
	var logPort int32
	n.logServer, logPort = n.newLogServer()
	n.logServer.StartTLS()
	if err := register(ctx, client, logPort); err != nil {
		n.Stop()
		return nil, fmt.Errorf("registering the node: %w", err)
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    n.enqueue,
		UpdateFunc: func(_, pod any) { n.enqueue(pod) },
		DeleteFunc: n.enqueue,
	}); err != nil {
		n.Stop()
		return nil, err
	}
	n.running.Go(func() { informer.RunWithContext(life) })
	n.running.Go(func() { n.renewLease(life) })
	for range workers {
		n.running.Go(func() { n.work(life) })
	}
	return n, nil
}

// Stop kills the local processes and waits for them. It leaves the API objects as they are.
func (n *Node) Stop() {
	n.cancel()
	n.logServer.CloseClientConnections()
	n.logServer.Close()
	n.queue.ShutDown()
	n.running.Wait()
	_ = n.logFile.Close()
}

func (n *Node) enqueue(pod any) {
	if name, err := cache.DeletionHandlingObjectToName(pod); err == nil {
		n.queue.Add(name)
	}
}

func (n *Node) work(ctx context.Context) {
	for {
		name, shutDown := n.queue.Get()
		if shutDown {
			return
		}
		switch err := n.syncPod(ctx, name); {
		case err == nil, ctx.Err() != nil:
			n.queue.Forget(name)
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			// The cache is behind, and the event that brings it up to date queues the pod again.
		default:
			n.log.Error("syncing a pod", "pod", name, "error", err)
			n.queue.AddRateLimited(name)
		}
		n.queue.Done(name)
	}
}

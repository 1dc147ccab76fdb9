// Package controller holds Stagger's reconcilers. They observe, ask a pure package what to do,
// and do it.
package controller

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
)

// Options configure the reconcilers.
type Options struct {
	// Namespace is the operator's own, which holds its records.
	Namespace string
	// ChannelsDir is the source of classes that name none.
	ChannelsDir string
	ClusterName string
	// Workers is how many Contexts are reconciled at once.
	Workers int
	// StartRate is how many stopped Contexts start in a second.
	StartRate float64
	// Clock is the real one if nil.
	Clock clock.WithDelayedExecution
}

// Classes get many workers because one may be slow for minutes, with a source that hangs or
// hundreds of CRDs, and must not hold up another. An idle worker costs nothing.
const classWorkers = 32

// operator is what the reconcilers share.
type operator struct {
	Options
	client    client.WithWatch
	discovery discovery.DiscoveryInterface
	events    events.EventRecorder
	starts    *rate.Limiter
	// wallClock is also the Clock in Options.
	wallClock *watchedClock

	*watches
	library *library
	board   *board
	// lulls has one for each class.
	lulls memories[lull]
	// orphans holds the inventory.Owner of each record that has no Context.
	orphans sync.Map

	contextQueue, classQueue, catalogQueue, autoCreateQueue, markerQueue, windowQueue *queue

	// ready is closed once every watch has its first list.
	ready chan struct{}
	// lifetime ends with the operator. It and leadingSince are set before ready is closed.
	lifetime     context.Context
	leadingSince time.Time
}

// setup adds the reconcilers to a manager. They start once it leads.
func setup(mgr manager.Manager, options Options) error {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	wallClock := watchClock(options.Clock)
	options.Clock = wallClock
	c, err := client.NewWithWatch(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), FieldOwner: apply.FieldManager,
	})
	if err != nil {
		return err
	}
	o := &operator{
		Options: options, client: c, events: mgr.GetEventRecorder("stagger"), board: newBoard(), ready: make(chan struct{}),
		starts: rate.NewLimiter(rate.Limit(options.StartRate), max(1, int(options.StartRate))), wallClock: wallClock,
	}
	if o.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	o.watches = newWatches(o)
	o.library = newLibrary(o.packages, o.settings, c.RESTMapper())

	for _, reconciler := range []struct {
		queue     **queue
		name      string
		workers   int
		reconcile reconcileFunc
	}{
		{&o.contextQueue, "context", options.Workers, newContextReconciler(o).reconcile},
		{&o.classQueue, "class", classWorkers, newClassReconciler(o).reconcile},
		{&o.catalogQueue, "source", classWorkers, newCatalogReconciler(o).reconcile},
		{&o.autoCreateQueue, "autocreate", options.Workers, o.autoCreate},
		{&o.markerQueue, "marker", options.Workers, newMarkerReconciler(o).reconcile},
		{&o.windowQueue, "window", 2, o.reconcileWindow},
	} {
		if *reconciler.queue, err = o.newQueue(mgr, reconciler.name, reconciler.workers, reconciler.reconcile); err != nil {
			return err
		}
	}
	o.contextQueue.goesLast = o.hasNoController
	return mgr.Add(manager.RunnableFunc(o.run))
}

func (o *operator) run(ctx context.Context) error {
	o.lifetime, o.leadingSince = ctx, o.Clock.Now()
	for _, synced := range o.startWatches(ctx, o.client) {
		select {
		case <-synced:
		case <-ctx.Done():
			return nil
		}
	}
	defer o.exportMetrics()()
	close(o.ready)
	o.answerClockJumps(ctx)
	return nil
}

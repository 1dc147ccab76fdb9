// Package app builds the operator: it makes the manager, gives each reconciler what it uses, and
// routes the changes that the watches bring to the reconcilers' queues.
package app

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stagger-operator/stagger/operator/internal/controllers/autocreate"
	"github.com/stagger-operator/stagger/operator/internal/controllers/classes"
	"github.com/stagger-operator/stagger/operator/internal/controllers/contexts"
	"github.com/stagger-operator/stagger/operator/internal/controllers/leftovers"
	"github.com/stagger-operator/stagger/operator/internal/controllers/markers"
	"github.com/stagger-operator/stagger/operator/internal/controllers/notifications"
	"github.com/stagger-operator/stagger/operator/internal/controllers/protection"
	"github.com/stagger-operator/stagger/operator/internal/controllers/sources"
	"github.com/stagger-operator/stagger/operator/internal/controllers/windows"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	kubeevents "github.com/stagger-operator/stagger/operator/internal/kube/events"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/operator/internal/state/queries"
)

// Options configure the reconcilers.
type Options struct {
	// Namespace is the operator's own, which holds its records.
	Namespace string
	// ChannelsDir is the source of classes that name none.
	ChannelsDir string
	ClusterName string
	// ProxyImage is that of the sidecar. Without one, a class that needs the proxy starts no copy.
	ProxyImage string
	// Workers is how many Contexts are reconciled at once.
	Workers int
	// StartRate is how many new or stopped Contexts start in a second.
	StartRate float64
	// Clock is the real one if nil.
	Clock clock.WithDelayedExecution
}

// Classes get many workers because one may be slow for minutes, with a source that hangs or
// hundreds of CRDs, and must not hold up another. An idle worker costs nothing.
const classWorkers = 32

// setup adds the reconcilers to a manager. They start once it leads.
func setup(mgr manager.Manager, options Options) error {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	now := watchClock(options.Clock)
	c, err := client.NewWithWatch(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(),
		Scheme:     mgr.GetScheme(),
		Mapper:     mgr.GetRESTMapper(),
		FieldOwner: apply.FieldManager,
	})
	if err != nil {
		return err
	}
	apis, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	logs, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	r := newRouter(c, apis, options, now)
	templates := state.NewTemplateCache(r.Watches, c, apis, r.WakeClass)
	ready := &readiness{}
	protector := &protection.Reconciler{
		Client:       c,
		Namespace:    options.Namespace,
		Classes:      r.Classes,
		ClassRecords: r.ClassRecords,
		Live:         r.Protection,
	}
	secrets := &state.SecretCopies{Client: c, Namespace: options.Namespace, Leader: r.leader, Wake: r}
	eventWriter := kubeevents.NewWriter(c)
	events := state.NewEvents(eventWriter, collector)

	return errors.Join(
		r.contextQueue.Register(mgr, options.Workers, r.leader.Ready, &contexts.Reconciler{
			Client:    c,
			Discovery: apis,
			Logs:      logs,
			Clock:     now,
			Queue:     r.contextQueue,
			Workers:   options.Workers,
			Leader:    r.leader,
			Events:    events,
			Wake:      r,
			Starts: queue.NewTurns(options.StartRate, now, func(key types.NamespacedName) {
				r.contextQueue.Add(key, queue.PriorityNormal)
			}),
			ProxyImage:     options.ProxyImage,
			Contexts:       r.Contexts,
			Classes:        r.Classes,
			PlacedClass:    r.PlacedClass,
			Namespaces:     r.Namespaces,
			Windows:        r.Windows,
			Pods:           r.Pods,
			Quotas:         r.Quotas,
			Objects:        r.PerNamespace,
			ContextRecords: r.ContextRecords,
			ClassRecords:   r.ClassRecords,
			MarkerRecords:  r.MarkerRecords,
			Templates:      templates,
			Rollouts:       r.rollouts,
			Orphans:        r.orphans,
			Managed:        r.managed,
			Secrets:        secrets,
			PodReader:      &apply.PodReader{Client: c},
			Queries: &queries.Runner{
				Secrets:   c,
				Namespace: options.Namespace,
				Clock:     now,
				Wake:      r.wakeForChecks,
			},
		}),
		r.classQueue.Register(mgr, classWorkers, r.leader.Ready, &classes.Reconciler{
			Client:              c,
			Clock:               now,
			Queue:               r.classQueue,
			Events:              events,
			Wake:                r,
			Protection:          protector,
			Managed:             r.managed,
			Leader:              r.leader,
			Secrets:             secrets,
			PlacedClass:         r.PlacedClass,
			Classes:             r.Classes,
			Contexts:            r.Contexts,
			Namespaces:          r.Namespaces,
			CRDs:                r.CRDs,
			Objects:             r.Shared,
			ClassRecords:        r.ClassRecords,
			ContextRecords:      r.ContextRecords,
			Templates:           templates,
			Rollouts:            r.rollouts,
			NotificationRecords: r.NotificationRecords,
		}),
		r.sourceQueue.Register(mgr, classWorkers, r.leader.Ready, &sources.Reconciler{
			Client:       c,
			Clock:        now,
			Queue:        r.sourceQueue,
			Wake:         r,
			Namespace:    options.Namespace,
			ChannelsDir:  options.ChannelsDir,
			Classes:      r.Classes,
			Contexts:     r.Contexts,
			ClassRecords: r.ClassRecords,
			Templates:    templates,
			Rollouts:     r.rollouts,
		}),
		r.autoCreateQueue.Register(mgr, options.Workers, r.leader.Ready, &autocreate.Reconciler{
			Client: c, Clock: now, Queue: r.autoCreateQueue, Events: events, Namespace: options.Namespace,
			Classes: r.Classes, Contexts: r.Contexts, Namespaces: r.Namespaces, ContextRecords: r.ContextRecords,
		}),
		r.markerQueue.Register(mgr, options.Workers, r.leader.Ready, &markers.Reconciler{
			Client: c, Discovery: apis, Clock: now, Queue: r.markerQueue, Leader: r.leader, Managed: r.managed,
			Contexts: r.Contexts, Classes: r.Classes, Namespaces: r.Namespaces, Windows: r.Windows,
			ContextRecords: r.ContextRecords, MarkerRecords: r.MarkerRecords,
		}),
		r.windowQueue.Register(mgr, 2, r.leader.Ready, &windows.Reconciler{
			Client:         c,
			Clock:          now,
			Queue:          r.windowQueue,
			Windows:        r.Windows,
			Contexts:       r.Contexts,
			Classes:        r.Classes,
			Namespaces:     r.Namespaces,
			ContextRecords: r.ContextRecords,
			MarkerRecords:  r.MarkerRecords,
		}),
		r.notificationQueue.Register(mgr, 2, r.leader.Ready, &notifications.Reconciler{
			Client:         c,
			Clock:          now,
			Queue:          r.notificationQueue,
			Leader:         r.leader,
			Events:         events,
			Namespace:      options.Namespace,
			ClusterName:    options.ClusterName,
			Classes:        r.Classes,
			Contexts:       r.Contexts,
			ClassRecords:   r.ClassRecords,
			ContextRecords: r.ContextRecords,
			Records:        r.NotificationRecords,
		}),
		r.protectionQueue.Register(mgr, 1, r.leader.Ready, protector),
		r.leftoverQueue.Register(mgr, 2, r.leader.Ready, &leftovers.Reconciler{
			Client:     c,
			Discovery:  apis,
			Clock:      now,
			Queue:      r.leftoverQueue,
			Classes:    r.Classes,
			Contexts:   r.Contexts,
			Namespaces: r.Namespaces,
		}),
		mgr.Add(eventWriter),
		mgr.AddReadyzCheck("watches", ready.check),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return lead(ctx, c, r, ready, now) })),
	)
}

// lead starts the watches, and lets the reconcilers work once each has its first list.
func lead(ctx context.Context, c client.WithWatch, r *router, ready *readiness, now *watchedClock) error {
	r.leader.Lifetime, r.leader.Since = ctx, now.Now()
	watches := r.Start(ctx, c)
	ready.watches.Store(&watches)
	for _, synced := range watches {
		select {
		case <-synced:
		case <-ctx.Done():
			return nil
		}
	}
	defer exportMetrics(r.Watches)()
	close(r.leader.Ready)
	now.onJump(ctx, r.wakeEverything)
	return nil
}

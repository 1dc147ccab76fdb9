// Package queue holds the work queue that feeds each reconciler, and the timers, backoffs and
// limits that pace their passes.
package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
)

// Stops go ahead of all other work, and their confirmation ahead of the rest. One namespace's own
// stop does not wait for those of a whole class or cluster.
const (
	priorityLast     = -50
	PriorityNormal   = 0
	PriorityWakeUp   = 25
	PriorityStopping = 50
	PriorityStop     = 100
	PriorityOwnStop  = 150
)

// passQueue remembers the priority of each pass under way, which controller-runtime keeps to itself.
type passQueue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	underWay sync.Map
	// asked has the keys that wait for a pass, and urgent those of them that are a stop or a wake-up.
	asked, urgent sync.Map
}

func (q *passQueue) GetWithPriority() (_ reconcile.Request, priority int, shutdown bool) {
	request, priority, shutdown := q.PriorityQueue.GetWithPriority()
	q.underWay.Store(request.NamespacedName, priority)
	q.asked.Delete(request.NamespacedName)
	q.urgent.Delete(request.NamespacedName)
	return request, priority, shutdown
}

func (q *passQueue) Done(request reconcile.Request) {
	q.underWay.Delete(request.NamespacedName)
	q.PriorityQueue.Done(request)
}

// Queue feeds one reconciler, and keeps one timer for each key.
type Queue struct {
	// GoesLast, if set, picks the keys that get the lowest priority whatever was asked for.
	GoesLast func(types.NamespacedName) bool

	name  string
	items passQueue
	clock clock.WithDelayedExecution

	mu     sync.Mutex
	timers map[types.NamespacedName]clock.Timer
}

// New gives an empty queue. It is made apart from its controller, because the watches fill it
// before the controller starts.
func New(name string, timeSource clock.WithDelayedExecution) *Queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond,
		30*time.Second)
	q := &Queue{name: name, clock: timeSource, timers: map[types.NamespacedName]clock.Timer{}}
	q.items.PriorityQueue = priorityqueue.New(name, func(options *priorityqueue.Opts[reconcile.Request]) {
		options.RateLimiter = backoff
	})
	return q
}

// Reconciler makes one pass over the object that a key names.
type Reconciler interface {
	Reconcile(ctx context.Context, key types.NamespacedName) error
}

// Register adds a controller to the manager, whose workers take keys from the queue once ready is closed.
func (q *Queue) Register(mgr manager.Manager, workers int, ready <-chan struct{}, reconciler Reconciler) error {
	_, err := controller.New(q.name, mgr, controller.Options{
		MaxConcurrentReconciles: workers,
		NewQueue: func(
			string, workqueue.TypedRateLimiter[reconcile.Request],
		) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return &q.items
		},
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			select {
			case <-ready:
			case <-ctx.Done():
				return reconcile.Result{}, nil
			}
			err := reconciler.Reconcile(ctx, request.NamespacedName)
			if IsRace(err) || (err != nil && ctx.Err() != nil) {
				logr.FromContextOrDiscard(ctx).V(1).Info("Trying again", "cause", err)
				return reconcile.Result{RequeueAfter: time.Second}, nil
			}
			return reconcile.Result{}, err
		}),
	})
	return err
}

// Items gives the keys that wait.
func (q *Queue) Items() workqueue.TypedInterface[reconcile.Request] { return &q.items }

// IsRace recognises a write that lost against another, whose watch event brings the next pass.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, apply.ErrEnding)
}

// Add calls for a pass.
func (q *Queue) Add(key types.NamespacedName, priority int) {
	q.push(key, priority, 0)
}

// AddAfter lets the events of the next moments share one pass.
func (q *Queue) AddAfter(key types.NamespacedName, delay time.Duration) {
	q.push(key, PriorityNormal, delay)
}

func (q *Queue) push(key types.NamespacedName, priority int, delay time.Duration) {
	if q.GoesLast != nil && q.GoesLast(key) {
		priority = priorityLast
	}
	if delay == 0 {
		q.items.asked.Store(key, true)
	}
	if priority >= PriorityWakeUp {
		q.items.urgent.Store(key, true)
	}
	q.items.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, After: delay},
		reconcile.Request{NamespacedName: key})
}

// IsWanted reports whether the worker of a key's pass is needed: for another pass over that key, or for
// anybody's stop or wake-up.
func (q *Queue) IsWanted(key types.NamespacedName) (wanted bool) {
	_, wanted = q.items.asked.Load(key)
	for range q.items.urgent.Range {
		return true
	}
	return wanted
}

// AheadOfOthers reports whether the key's pass is under way with the priority of a stop, while
// other keys wait.
func (q *Queue) AheadOfOthers(key types.NamespacedName) bool {
	priority, underWay := q.items.underWay.Load(key)
	return underWay && priority.(int) >= PriorityStop && q.items.Len() > 0
}

// WakeAt replaces the key's timer. The zero time clears it.
func (q *Queue) WakeAt(key types.NamespacedName, at time.Time, priority int) {
	var timer clock.Timer
	if !at.IsZero() {
		timer = q.clock.AfterFunc(at.Sub(q.clock.Now()), func() { q.Add(key, priority) })
		if !q.clock.Now().Before(at) {
			q.Add(key, priority)
		}
	}
	q.mu.Lock()
	earlier := q.timers[key]
	delete(q.timers, key)
	if timer != nil {
		q.timers[key] = timer
	}
	q.mu.Unlock()
	if earlier != nil {
		earlier.Stop()
	}
}

// StopIf gives the priority for a pass that may have to stop a controller.
func StopIf(mayStop bool) int {
	if mayStop {
		return PriorityStop
	}
	return PriorityNormal
}

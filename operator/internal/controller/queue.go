package controller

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
	priorityNormal   = 0
	priorityStopping = 50
	priorityStop     = 100
	priorityOwnStop  = 150
)

type reconcileFunc func(ctx context.Context, key types.NamespacedName) error

// passQueue remembers the priority of each pass under way, which controller-runtime keeps to itself.
type passQueue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	underWay sync.Map
}

func (q *passQueue) GetWithPriority() (_ reconcile.Request, priority int, shutdown bool) {
	request, priority, shutdown := q.PriorityQueue.GetWithPriority()
	q.underWay.Store(request.NamespacedName, priority)
	return request, priority, shutdown
}

func (q *passQueue) Done(request reconcile.Request) {
	q.underWay.Delete(request.NamespacedName)
	q.PriorityQueue.Done(request)
}

// queue feeds one reconciler, and keeps one timer for each key.
type queue struct {
	items passQueue
	clock clock.WithDelayedExecution
	// goesLast, if set, picks the keys that get priorityLast whatever was asked for.
	goesLast func(types.NamespacedName) bool

	mu     sync.Mutex
	timers map[types.NamespacedName]clock.Timer
}

func (o *operator) newQueue(mgr manager.Manager, name string, workers int, pass reconcileFunc) (*queue, error) {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 30*time.Second)
	// The queue is made here, since the watches fill it before the controller starts.
	q := &queue{clock: o.Clock, timers: map[types.NamespacedName]clock.Timer{}}
	q.items.PriorityQueue = priorityqueue.New(name, func(options *priorityqueue.Opts[reconcile.Request]) { options.RateLimiter = backoff })
	_, err := controller.New(name, mgr, controller.Options{
		MaxConcurrentReconciles: workers,
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return &q.items
		},
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			select {
			case <-o.ready:
			case <-ctx.Done():
				return reconcile.Result{}, nil
			}
			err := pass(ctx, request.NamespacedName)
			if isRace(err) || (err != nil && ctx.Err() != nil) {
				logr.FromContextOrDiscard(ctx).V(1).Info("Trying again", "cause", err)
				return reconcile.Result{RequeueAfter: time.Second}, nil
			}
			return reconcile.Result{}, err
		}),
	})
	return q, err
}

// isRace recognises a write that lost against another, whose watch event brings the next pass.
func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, apply.ErrEnding)
}

func (q *queue) add(key types.NamespacedName, priority int) {
	q.push(key, priority, 0)
}

// addAfter lets the events of the next moments share one pass.
func (q *queue) addAfter(key types.NamespacedName, delay time.Duration) {
	q.push(key, priorityNormal, delay)
}

func (q *queue) push(key types.NamespacedName, priority int, delay time.Duration) {
	if q.goesLast != nil && q.goesLast(key) {
		priority = priorityLast
	}
	q.items.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, After: delay}, reconcile.Request{NamespacedName: key})
}

// wentAhead reports whether the key's pass is under way as a stop, while others wait.
func (q *queue) wentAhead(key types.NamespacedName) bool {
	priority, underWay := q.items.underWay.Load(key)
	return underWay && priority.(int) >= priorityStop && q.items.Len() > 0
}

// wakeAt replaces the key's timer. The zero time clears it.
func (q *queue) wakeAt(key types.NamespacedName, at time.Time, priority int) {
	var timer clock.Timer
	if !at.IsZero() {
		timer = q.clock.AfterFunc(at.Sub(q.clock.Now()), func() { q.add(key, priority) })
		if !q.clock.Now().Before(at) {
			q.add(key, priority)
		}
	}
	q.mu.Lock()
	earlier := q.timers[key]
	if delete(q.timers, key); timer != nil {
		q.timers[key] = timer
	}
	q.mu.Unlock()
	if earlier != nil {
		earlier.Stop()
	}
}

// earliest gives the first of the times that are not zero.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

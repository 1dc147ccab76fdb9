package controller

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// withoutWorkers gives an operator with one class, in whose queues a test can see what a change calls for.
func withoutWorkers(t *testing.T) *operator {
	o := &operator{board: newBoard(), ready: make(chan struct{})}
	o.watches = newWatches(o)
	for _, q := range []**queue{&o.contextQueue, &o.classQueue, &o.catalogQueue, &o.autoCreateQueue, &o.markerQueue, &o.windowQueue} {
		*q = &queue{items: passQueue{PriorityQueue: priorityqueue.New[reconcile.Request]("")}}
		t.Cleanup((*q).items.ShutDown)
	}
	o.contextQueue.goesLast = o.hasNoController
	close(o.ready)
	o.classes.Put(&v1alpha1.ControllerClass{ObjectMeta: named("", "example")})
	takeAll(o.classQueue)
	return o
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, ResourceVersion: "1"}
}

// takeAll lets every delay pass on the bubble's clock, and empties the queue.
func takeAll(q *queue) (keys []types.NamespacedName) {
	for <-time.After(time.Hour); q.items.Len() > 0; {
		request, _ := q.items.Get()
		q.items.Done(request)
		keys = append(keys, request.NamespacedName)
	}
	return keys
}

func TestContextsWithoutAClassWaitForEverybodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := withoutWorkers(t)
		for i := range 100 {
			o.contexts.Put(&v1alpha1.Context{ObjectMeta: named("noisy", fmt.Sprint("none-", i)), Spec: v1alpha1.ContextSpec{Paused: true}})
		}
		o.windows.Put(&v1alpha1.ReconcileWindow{ObjectMeta: named("noisy", "edited")})
		o.contexts.Put(&v1alpha1.Context{ObjectMeta: named("quiet", "example")})
		if keys := takeAll(o.contextQueue); len(keys) != 101 || keys[0].Namespace != "quiet" {
			t.Errorf("the passes are %v", keys)
		}
		takeAll(o.classQueue)
	})
}

func TestAPauseGoesAheadOfAWindowOnEverybody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := withoutWorkers(t)
		for i := range 100 {
			o.contexts.Put(&v1alpha1.Context{ObjectMeta: named(fmt.Sprint("team-", i), "example")})
		}
		takeAll(o.contextQueue)
		o.clusterWindows.Put(&v1alpha1.ClusterReconcileWindow{ObjectMeta: named("", "freeze")})
		o.contexts.Put(&v1alpha1.Context{ObjectMeta: named("on-call", "example"), Spec: v1alpha1.ContextSpec{Paused: true}})
		if keys := takeAll(o.contextQueue); len(keys) != 101 || keys[0].Namespace != "on-call" {
			t.Errorf("the passes are %v", keys)
		}
		takeAll(o.classQueue)
	})
}

func TestALookAlikeOfASharedObjectWakesNoClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := withoutWorkers(t)
		o.sharedObjectChanged(&inventory.Live{Ref: inventory.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "tenant", Name: "webhook"}})
		if keys := takeAll(o.classQueue); len(keys) > 0 {
			t.Errorf("a tenant's object calls for %v", keys)
		}
		o.sharedObjectChanged(&inventory.Live{Ref: inventory.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: "manager"}})
		if keys := takeAll(o.classQueue); len(keys) != 1 {
			t.Errorf("an admin's object calls for %v", keys)
		}
	})
}

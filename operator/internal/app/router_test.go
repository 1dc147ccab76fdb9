package app

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// withoutWorkers gives a router with one class, in whose queues a test can see what a change calls for.
func withoutWorkers(t *testing.T) *router {
	r := newRouter(nil, nil, Options{}, clock.RealClock{})
	for _, q := range []*queue.Queue{
		r.contextQueue, r.classQueue, r.sourceQueue, r.autoCreateQueue, r.markerQueue, r.windowQueue,
		r.notificationQueue, r.protectionQueue, r.leftoverQueue,
	} {
		t.Cleanup(q.Items().ShutDown)
	}
	close(r.leader.Ready)
	r.Classes.Put(&v1alpha1.ControllerClass{ObjectMeta: named("", "example")})
	takeAll(r.classQueue)
	return r
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, ResourceVersion: "1"}
}

// takeAll lets every delay pass on the bubble's clock, and empties the queue.
func takeAll(q *queue.Queue) (keys []types.NamespacedName) {
	for <-time.After(time.Hour); q.Items().Len() > 0; {
		request, _ := q.Items().Get()
		q.Items().Done(request)
		keys = append(keys, request.NamespacedName)
	}
	return keys
}

func TestContextsWithoutAClassWaitForEverybodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withoutWorkers(t)
		for i := range 100 {
			r.Contexts.Put(&v1alpha1.Context{
				ObjectMeta: named("noisy", fmt.Sprint("none-", i)),
				Spec:       v1alpha1.ContextSpec{Paused: true},
			})
		}
		r.Windows.Namespaced.Put(&v1alpha1.ReconcileWindow{ObjectMeta: named("noisy", "edited")})
		r.Contexts.Put(&v1alpha1.Context{ObjectMeta: named("quiet", "example")})
		if keys := takeAll(r.contextQueue); len(keys) != 101 || keys[0].Namespace != "quiet" {
			t.Errorf("the passes are %v", keys)
		}
		takeAll(r.classQueue)
	})
}

func TestAPauseGoesAheadOfAWindowOnEverybody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withoutWorkers(t)
		for i := range 100 {
			r.Contexts.Put(&v1alpha1.Context{ObjectMeta: named(fmt.Sprint("team-", i), "example")})
		}
		takeAll(r.contextQueue)
		r.Windows.Cluster.Put(&v1alpha1.ClusterReconcileWindow{ObjectMeta: named("", "freeze")})
		r.Contexts.Put(&v1alpha1.Context{
			ObjectMeta: named("on-call", "example"),
			Spec:       v1alpha1.ContextSpec{Paused: true},
		})
		if keys := takeAll(r.contextQueue); len(keys) != 101 || keys[0].Namespace != "on-call" {
			t.Errorf("the passes are %v", keys)
		}
		takeAll(r.classQueue)
	})
}

func TestALookAlikeOfASharedObjectWakesNoClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withoutWorkers(t)
		r.SharedObjectChanged(&inventory.Live{
			Ref: inventory.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "tenant", Name: "webhook"},
		})
		if keys := takeAll(r.classQueue); len(keys) > 0 {
			t.Errorf("a tenant's object calls for %v", keys)
		}
		r.SharedObjectChanged(&inventory.Live{
			Ref: inventory.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: "manager"},
		})
		if keys := takeAll(r.classQueue); len(keys) != 1 {
			t.Errorf("an admin's object calls for %v", keys)
		}
	})
}

package apply

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

var replicaSetKind = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")

const (
	// podWatchLifetime is how long a namespace's watches outlive their last use.
	podWatchLifetime = 10 * time.Minute
	// The watches get a few times as long to catch up as the namespace's last list took. So a quiet
	// namespace, whose lists are quick, loses little time, and a crowded one is spared most lists.
	catchUpFactor, longestCatchUp = 4, 500 * time.Millisecond
	catchUpPoll                   = 10 * time.Millisecond
)

// PodReader finds every pod of a workload, whatever its labels and however late a watch is.
//
// For a list, the API server goes through all pods of the namespace. So a namespace that holds many
// controllers gets watches of its own, without a filter. They answer whenever they have provably
// caught up.
type PodReader struct {
	Client client.WithWatch

	mu      sync.Mutex
	watches map[string]*podWatch
}

// Pods are those of one workload, and the ReplicaSets that could make more.
type Pods struct {
	Pods        []inventory.Pod
	ReplicaSets []*inventory.Live
}

// None reports whether there is no pod, and no ReplicaSet that may still make one.
func (p Pods) None() bool {
	return len(p.Pods) == 0 &&
		!slices.ContainsFunc(p.ReplicaSets, func(set *inventory.Live) bool { return !set.Scale.Idle() })
}

// List asks the API server for what a workload's selector matches. The ReplicaSets are read first:
// if they are at zero, no pod can come after the list of pods.
func (r *PodReader) List(ctx context.Context, workload inventory.Object) (found Pods, _ error) {
	selector, err := labels.Parse(workload.Workload.Selector)
	if err != nil || selector.Empty() {
		return Pods{}, nil // the API server has refused such a workload
	}
	defer r.noteList(workload.Namespace, time.Now())
	filter := []client.ListOption{
		client.InNamespace(workload.Namespace), client.MatchingLabelsSelector{Selector: selector},
	}
	if workload.Key().GroupKind == inventory.Deployment {
		var list appsv1.ReplicaSetList
		if err := r.Client.List(ctx, &list, filter...); err != nil {
			return Pods{}, err
		}
		for i := range list.Items {
			found.ReplicaSets = append(found.ReplicaSets, reduce(replicaSetKind, &list.Items[i]))
		}
	}
	var list corev1.PodList
	if err := r.Client.List(ctx, &list, filter...); err != nil {
		return Pods{}, err
	}
	for i := range list.Items {
		if pod := ReducePod(&list.Items[i]); pod != nil {
			found.Pods = append(found.Pods, *pod)
		}
	}
	return found, nil
}

func (r *PodReader) noteList(namespace string, began time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if watch := r.watches[namespace]; watch != nil {
		watch.lastList.Store(int64(time.Since(began)))
	}
}

// SeenWithoutPods reports, without a request, whether List would have found nothing at the latest of
// the resource versions or after it. It is false too if the namespace's watches do not get that far
// in a short while. They end with lifetime at the latest.
func (r *PodReader) SeenWithoutPods(lifetime context.Context, workload inventory.Key, versions ...string) bool {
	watch := r.watchOf(lifetime, workload.Namespace)
	return wait.PollUntilContextTimeout(lifetime, catchUpPoll, watch.patience(), true,
		func(context.Context) (bool, error) {
			return !slices.ContainsFunc(versions, func(version string) bool {
				return !watch.showsNoPods(workload, version)
			}), nil
		}) == nil
}

// patience is zero for watches that do not run.
func (watch *podWatch) patience() time.Duration {
	select {
	case <-watch.pods.Synced():
		return min(catchUpFactor*time.Duration(watch.lastList.Load()), longestCatchUp)
	default:
		return 0
	}
}

func (watch *podWatch) showsNoPods(workload inventory.Key, version string) bool {
	if workload.GroupKind == inventory.Deployment {
		if !watch.sets.HasPassed(version) {
			return false
		}
		for _, set := range watch.sets.Group(workload.Name) {
			if !set.Scale.Idle() || !watch.pods.HasPassed(set.ResourceVersion) {
				return false
			}
		}
	}
	return watch.pods.HasPassed(version) && watch.pods.GroupSize(podGroup(workload)) == 0
}

func podGroup(workload inventory.Key) string { return workload.Kind + "/" + workload.Name }

type podWatch struct {
	pods   *cache.Cache[inventory.Pod]
	sets   *cache.Cache[inventory.Live]
	expiry *time.Timer
	// lastList is how long the namespace's last list took.
	lastList atomic.Int64
}

func (r *PodReader) watchOf(lifetime context.Context, namespace string) *podWatch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if watch := r.watches[namespace]; watch != nil && watch.expiry.Stop() {
		watch.expiry.Reset(podWatchLifetime)
		return watch
	}
	filter := []client.ListOption{client.InNamespace(namespace)}
	watch := &podWatch{
		pods: cache.New(cache.Options[inventory.Pod]{
			Object: &corev1.Pod{}, List: &corev1.PodList{}, Filter: filter, Reduce: ReducePod,
			Groups: func(pod *inventory.Pod) []string { return []string{podGroup(pod.Workload)} },
		}),
		sets: cache.New(cache.Options[inventory.Live]{
			Object: &appsv1.ReplicaSet{}, List: &appsv1.ReplicaSetList{}, Filter: filter,
			Reduce: func(object client.Object) *inventory.Live { return reduce(replicaSetKind, object) },
			Groups: func(set *inventory.Live) []string { return []string{set.Scale.Parent} },
		}),
	}
	ctx, cancel := context.WithCancel(lifetime)
	watch.expiry = time.AfterFunc(podWatchLifetime, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.watches[namespace] == watch {
			delete(r.watches, namespace)
		}
	})
	if r.watches == nil {
		r.watches = map[string]*podWatch{}
	}
	r.watches[namespace] = watch
	go func() {
		if r.versionsAreComparable(ctx, namespace) {
			go watch.sets.Run(ctx, r.Client)
			watch.pods.Run(ctx, r.Client)
		}
	}()
	return watch
}

// versionsAreComparable reports whether one counter numbers the changes of all the kinds whose
// resource versions SeenWithoutPods compares. Kubernetes promises that only within a kind, and it does not
// hold where pods have an etcd of their own. With one counter, lists in a row never go back.
func (r *PodReader) versionsAreComparable(ctx context.Context, namespace string) bool {
	pod, last := corev1.SchemeGroupVersion.WithKind("Pod"), "1"
	for _, kind := range []schema.GroupVersionKind{
		pod, corev1.SchemeGroupVersion.WithKind("ConfigMap"), replicaSetKind, inventory.Deployment.WithVersion("v1"),
		inventory.StatefulSet.WithVersion("v1"), pod,
	} {
		_, list := cache.Metadata(kind)
		if r.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(1)) != nil {
			return false
		}
		order, err := resourceversion.CompareResourceVersion(last, list.GetResourceVersion())
		if err != nil || order > 0 {
			return false
		}
		last = list.GetResourceVersion()
	}
	return true
}

package state

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Pods is the cache of the controllers' pods. It drops one that has ended, which Kubernetes may delete a
// moment later, so it remembers how the last few did.
type Pods struct {
	*cache.Cache[inventory.Pod]
	// Evicted are those that their kubelet has evicted, and Ended those whose Leases have yet to be freed.
	Evicted RecentPods[types.UID]
	Ended   RecentPods[inventory.EndedPod]
}

func newPods(onChange func(before, after *inventory.Pod)) *Pods {
	pods := &Pods{}
	pods.Cache = cache.New(cache.Options[inventory.Pod]{
		Object:   &corev1.Pod{},
		List:     &corev1.PodList{},
		Filter:   []client.ListOption{client.HasLabels{v1alpha1.ContextLabel}},
		Reduce:   pods.reduce,
		OnChange: onChange,
		Groups:   func(pod *inventory.Pod) []string { return []string{apply.Group(pod.Owner)} },
	})
	return pods
}

// reduce takes its notes before the cache drops the pod, so whoever sees the pod gone sees them too.
func (p *Pods) reduce(object client.Object) *inventory.Pod {
	pod, _ := object.(*corev1.Pod)
	if apply.EvictedByKubelet(pod) {
		p.Evicted.add(inventory.OwnerOf(pod.Labels), pod.UID)
	}
	if ended := apply.ReduceEndedPod(pod); ended != nil && p.hasJustEnded(pod) {
		p.Ended.add(ended.Owner, *ended)
	}
	return cache.Compact(apply.ReducePod(pod))
}

// hasJustEnded is true only once for a pod, because each costs a list of Leases. Evicted pods can stay for
// weeks, so of those in the first list, only the ones count that are being deleted.
func (p *Pods) hasJustEnded(pod *corev1.Pod) bool {
	select {
	case <-p.Synced():
		return p.Get(pod.Namespace, pod.Name) != nil
	default:
		return pod.DeletionTimestamp != nil
	}
}

// Forget is for a Context that is gone.
func (p *Pods) Forget(owner inventory.Owner) {
	p.Evicted.Remove(owner, p.Evicted.Of(owner))
	p.Ended.Remove(owner, p.Ended.Of(owner))
}

// rememberedPods is more than a Context has pods to lose between two passes.
const rememberedPods = 16

// RecentPods has a value for each of a Context's last few pods. Its zero value is ready for use.
type RecentPods[T comparable] struct {
	mu   sync.Mutex
	pods map[inventory.Owner][]T
}

func (r *RecentPods[T]) add(owner inventory.Owner, pod T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.pods[owner]; !slices.Contains(known, pod) {
		if r.pods == nil {
			r.pods = map[inventory.Owner][]T{}
		}
		r.pods[owner] = append(slices.Clone(known[max(0, len(known)-rememberedPods+1):]), pod)
	}
}

// Of gives a Context's. Nobody may change them.
func (r *RecentPods[T]) Of(owner inventory.Owner) []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pods[owner]
}

// Remove takes some of a Context's out.
func (r *RecentPods[T]) Remove(owner inventory.Owner, pods []T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := slices.DeleteFunc(slices.Clone(r.pods[owner]), func(pod T) bool { return slices.Contains(pods, pod) })
	if len(left) == 0 {
		delete(r.pods, owner)
	} else {
		r.pods[owner] = left
	}
}

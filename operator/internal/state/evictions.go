package state

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// rememberedEvictions is more than a soak has pods to lose between two passes.
const rememberedEvictions = 16

// Evictions remembers the pods that their kubelet has evicted. The watch of pods drops one that has
// ended, and its StatefulSet deletes it at once. Its zero value is ready for use.
type Evictions struct {
	mu   sync.Mutex
	pods map[inventory.Owner][]types.UID
}

// Note is for every pod that the watch brings.
func (e *Evictions) Note(pod *corev1.Pod) {
	if !apply.EvictedByKubelet(pod) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	owner := inventory.OwnerOf(pod.Labels)
	if known := e.pods[owner]; !slices.Contains(known, pod.UID) {
		if e.pods == nil {
			e.pods = map[inventory.Owner][]types.UID{}
		}
		e.pods[owner] = append(slices.Clone(known[max(0, len(known)-rememberedEvictions+1):]), pod.UID)
	}
}

// Of gives the last few of a Context's. Nobody may change them.
func (e *Evictions) Of(owner inventory.Owner) []types.UID {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pods[owner]
}

// Forget is for a Context that is gone.
func (e *Evictions) Forget(owner inventory.Owner) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.pods, owner)
}

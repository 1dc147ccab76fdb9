package plan_test

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// This file is the model's workload controller, kubelet and nodes.

// kubernetes moves one tenant's workload and pod a step on.
func (w *world) kubernetes(t *tenant) {
	if t.workload == nil {
		return
	}
	scale := *t.workload.Scale
	scale.Observed, scale.Failure = true, ""
	wantsPod := t.pod == nil && scale.Replicas > 0
	switch {
	case t.pod != nil && t.pod.Ending():
		if !t.stuck {
			t.ended = append(t.ended, inventory.EndedPod{Pod: t.pod.Pod, Started: t.pod.Created, Finished: w.now})
			t.pod = nil
		}
	case t.pod != nil && scale.Replicas == 0:
		// A StatefulSet waits for ever for a pod that is not ready.
		if t.pod.Ready || !w.shape.statefulSet {
			w.endPod(t)
		}
	case wantsPod && w.shape.statefulSet && (t.overQuota || t.ghost != nil):
	case wantsPod && t.overQuota:
		scale.Failure = "exceeded quota"
	case wantsPod:
		w.createPod(t)
	case t.pod != nil && t.pod.Ready && w.flawOf(t.pod.revision) == crashes:
		t.pod.Restarts++
		t.pod.crashed, t.pod.LastStart, t.ranFor = true, w.now, 0
		t.pod.NodeRestarts = 0
	case t.pod != nil:
		flaw := w.flawOf(t.pod.revision)
		works := flaw < neverReady || (flaw == unschedulable && t.pod.Node != "")
		t.pod.Ready = works && (t.pod.injected || !w.needsInjection)
	}
	scale.Total, scale.Available = 0, 0
	if t.pod != nil && !t.pod.Ending() {
		scale.Total = 1
	}
	scale.Updated = scale.Total
	if t.pod != nil && t.pod.Ready {
		scale.Available = 1
	}
	t.setScale(scale)
	w.reconcileObject(t)
}

func (w *world) createPod(t *tenant) {
	t.pod = &pod{revision: t.template, injected: t.injected, secret: t.copied, Pod: inventory.Pod{
		Name: t.name, UID: types.UID(fmt.Sprint(len(w.log), w.random.Int())), Node: "node", Workload: w.ref(t).Key(),
		Created: w.now, LastStart: w.now,
	}}
	w.noteStart(t)
	// Time does not pass between steps, so only a name of its own tells this pod's Lease from the last one's.
	if w.shape.statefulSet {
		t.pod.LastStart, t.lease = w.now.Add(-time.Second), inventory.Lease{}
	} else {
		t.pod.Name = fmt.Sprint(t.name, "-", len(w.log))
	}
	if w.flawOf(t.template) == unschedulable {
		t.pod.Node = ""
	}
	if w.shape.secret && t.copied == 0 || w.shape.login && t.login == 0 {
		w.fail("%s has a pod before its Secret was copied", t.name)
	}
}

func (w *world) endPod(t *tenant) { t.pod.EndsBy, t.pod.Ready = w.now.Add(30*time.Second), false }

// evict ends a pod at once, as a drain does. The workload's status learns of that only at the next step.
func (w *world) evict(t *tenant) {
	if t.pod == nil || t.pod.Ending() {
		return
	}
	w.note("%s: the pod is evicted", t.name)
	t.pod = nil
	// A pod that Stagger is stopping anyway takes no time with it.
	if t.workload.Scale.Replicas > 0 && !t.context.Spec.Paused {
		t.ranFor = 0
	}
}

// killNode leaves the pod Terminating, as Kubernetes does some minutes after a node has died.
func (w *world) killNode(t *tenant) {
	if t.pod == nil || t.pod.Ending() || t.pod.Node == "" || t.ghost != nil {
		return
	}
	w.note("%s: the node dies", t.name)
	ghost := t.pod
	w.evict(t)
	ghost.Name, ghost.Ready, ghost.EndsBy = "ghost", false, w.now.Add(-time.Minute)
	t.ghost = ghost
}

// rebootNode restarts the pod's container, which is ready again at once.
func (w *world) rebootNode(t *tenant) {
	if t.pod == nil || !t.pod.Ready || w.flawOf(t.pod.revision) == crashes {
		return
	}
	w.note("%s: the node reboots", t.name)
	t.pod.Restarts++
	t.pod.LastStart = w.now
	t.pod.NodeRestarts = 1
	// The watch shows each restart long before a node could reboot again.
	w.pass(t, -1)
}

func (t *tenant) pods() (pods []inventory.Pod) {
	for _, p := range []*pod{t.ghost, t.pod} {
		if p != nil {
			pods = append(pods, p.Pod)
		}
	}
	return pods
}

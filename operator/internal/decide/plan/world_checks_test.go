package plan_test

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// This file is the model's Leases and probes.

type probeObject struct{ ready, deleted bool }

func thingProbe() *v1alpha1.ProbeCheck {
	return &v1alpha1.ProbeCheck{Objects: []runtime.RawExtension{
		{Raw: []byte(`{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "${PROBE}"}}`)},
	}}
}

// works reports whether the tenant has a controller that reconciles.
func (w *world) works(t *tenant) bool {
	return t.pod != nil && t.pod.Ready && w.flawOf(t.pod.revision) != neverLeads
}

func (w *world) renewLease(t *tenant) {
	if w.shape.elects && w.works(t) {
		t.lease = inventory.Lease{
			Namespace: t.controllerNamespace(), Holder: t.pod.Name + "_id", Duration: 15 * time.Second,
			Acquired: t.pod.Created, Renewed: w.now,
		}
		t.leader = t.pod.UID
	}
}

func (w *world) leases(t *tenant) *checks.Leases {
	w.renewLease(t)
	return &checks.Leases{Items: []inventory.Lease{t.lease}}
}

func (w *world) freeLeases(t *tenant, pods []inventory.EndedPod) {
	if slices.ContainsFunc(pods, t.lease.IsLeftBy) {
		w.note("%s: frees the Lease of %s", t.name, t.lease.Holder)
		if slices.ContainsFunc(t.pods(), func(pod inventory.Pod) bool { return pod.UID == t.leader }) {
			w.fail("%s frees the Lease of a pod that may still run", t.name)
		}
		t.lease.Holder, t.lease.FreedFrom = "", t.lease.Holder
	}
	t.ended = slices.DeleteFunc(slices.Clone(t.ended), func(pod inventory.EndedPod) bool {
		return slices.Contains(pods, pod)
	})
}

// checkLeaseIsFree is for a start.
func (w *world) checkLeaseIsFree(t *tenant) {
	leftIt := func(pod inventory.EndedPod) bool { return pod.UID == t.leader }
	if t.lease.Holder != "" && slices.ContainsFunc(t.ended, leftIt) {
		w.fail("%s starts a pod that has to wait for the Lease of %s, which has ended", t.name, t.lease.Holder)
	}
}

// reconcileProbes is the controller, which has a finalizer on each object that it has made ready.
func (w *world) reconcileProbes(t *tenant) {
	for name, object := range t.probes {
		switch flaw := w.flawOf(cmp.Or(t.pod, &pod{}).revision); {
		case object.deleted && (w.works(t) || !object.ready):
			delete(t.probes, name)
		case w.works(t) && flaw != failsNewWork && flaw != breaksObjects:
			object.ready = true
		}
	}
}

func (w *world) runProbe(t *tenant, run action.RunProbe) *checks.ProbeRun {
	name := run.Objects[0].GetName()
	if t.record.Probe == nil || t.record.Probe.Name != name {
		w.fail("%s runs a probe that its record does not name", t.name)
	}
	if run.Create && t.probes[name] == nil {
		if t.overQuota {
			return &checks.ProbeRun{Problem: "exceeded quota"}
		}
		w.note("%s: creates a probe", t.name)
		t.probes[name] = &probeObject{}
	}
	w.reconcileProbes(t)
	read := checks.ProbeObject{Name: name}
	if t.probes[name] != nil {
		read.Content = 1
	}
	if t.probes[name] == nil || !t.probes[name].ready {
		read.Unready = "it is not ready"
	}
	return &checks.ProbeRun{Objects: []checks.ProbeObject{read}}
}

func (w *world) removeProbe(t *tenant, remove action.RemoveProbe) (left []string) {
	for name, object := range t.probes {
		object.deleted = object.deleted || strings.HasPrefix(name, remove.Run.Name)
	}
	w.reconcileProbes(t)
	for name := range t.probes {
		if strings.HasPrefix(name, remove.Run.Name) {
			left = append(left, name)
		}
	}
	return left
}

// checkNoProbeIsLeft is for a settled world.
func (w *world) checkNoProbeIsLeft(t *tenant) {
	for name, object := range t.probes {
		if !object.deleted {
			w.fail("%s keeps the object of probe %s for ever", t.name, name)
		}
	}
}

func (w *world) census() *checks.Census {
	census := &checks.Census{ByNamespace: map[string]checks.Count{}}
	for _, t := range w.tenants {
		if t.object.content != 0 && t.object.failing {
			census.ByNamespace[t.name] = checks.Count{All: 1}
		} else if t.object.content != 0 {
			census.ByNamespace[t.name] = checks.Count{All: 1, Ready: 1}
		}
	}
	return census
}

// decideRollout counts the objects when the decision asks for that.
func (w *world) decideRollout(in rollout.Input) rollout.Decision {
	decision := rollout.Decide(in, w.now)
	if decision.NeedsCensus {
		in.Census = w.census()
		decision = rollout.Decide(in, w.now)
	}
	w.counting = decision.NeedsCensus
	return decision
}

package plan_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is the reconciler of Contexts, reduced to what the decisions need.

// stored gives a record as it comes back from the cluster.
func stored[T any](w *world, value *T) (read *T) {
	data, err := json.Marshal(value)
	err = errors.Join(err, json.Unmarshal(data, &read))
	if err != nil {
		w.fail("a record cannot be stored: %v", err)
	}
	return read
}

func (w *world) observe(t *tenant) situation.Observed {
	if t.orphan {
		status := t.context.Status
		t.context = situation.StandIn(inventory.Owner{Class: w.class.Name, Namespace: t.name}, t.record, w.class, w.now)
		t.context.Status = status
	}
	observed := situation.Observed{
		Context: t.context, Namespace: t.namespace(), Orphan: t.orphan, Class: w.class, ClassRecord: w.records[t.seen],
		ControllerNamespace: t.controllerNamespace(), Overrides: map[string][]int{},
		NamespaceValues: map[string]map[string]string{}, Facts: action.NewFacts(), LeadingSince: w.leadingSince,
		Repairs: &t.repairs, Idle: t.idle, Evicted: t.evicted, ProxyImage: w.proxyImage,
	}
	if t.overQuota && t.pod != nil && !t.quotaUnseen {
		observed.ExceededQuota = "a quota allows no pod"
	}
	for _, id := range w.stored {
		observed.Overrides[id] = nil
		if t.size != "" {
			observed.NamespaceValues[id] = map[string]string{"SIZE": t.size}
		}
	}
	if w.classGone {
		observed.Class, observed.ClassRecord, observed.ControllerNamespace = nil, nil, ""
	}
	observed.Gate = gate.Evaluate(gate.Input{Context: t.context, Namespace: t.namespace(), Class: observed.Class},
		w.now)
	return observed
}

// pass reconciles a tenant. It is cut off after so many writes, as by a crash, unless that is negative.
func (w *world) pass(t *tenant, writesLeft int) {
	if t.context == nil {
		return
	}
	observed := w.observe(t)
	for range 100 {
		observed.Context, observed.Record, observed.OwnNamespace = t.context, t.record, t.ownNamespace
		observed.Live, observed.Pods, observed.Ended = maps.Clone(t.others), t.pods(), t.ended
		if t.workload != nil {
			observed.Live[t.workload.Key()] = t.workload
		}
		next := plan.Next(observed, w.now)
		switch next.Action.(type) {
		case nil:
			t.idle = next.Idle
			if len(observed.Facts.Deferred) == 0 || observed.Failing {
				t.unsent = &next.Member
			}
			w.setStatus(t, next.Status)
			w.checkPass(t)
			w.checkWakeUps(t)
			return
		case action.MarkNamespace:
			if t.refusesLabels && next.Deferrable != "" {
				observed.Facts.Deferred[next.Deferrable] = conditions.Stall(v1alpha1.ReasonRetrying, "forbidden")
				observed.Failing = true
				continue
			}
		}
		if w.gather(t, next.Action, &observed) {
			continue
		}
		if writesLeft == 0 {
			return
		}
		writesLeft--
		w.write(t, next.Action, &observed)
		if t.context == nil {
			return
		}
	}
	w.fail("%s: the planner goes in circles", t.name)
}

func (w *world) gather(t *tenant, step action.Action, observed *situation.Observed) bool {
	facts := &observed.Facts
	switch a := step.(type) {
	case action.Render:
		facts.Rendered[a.Revision.ID()] = w.render(t, a.Revision)
	case action.Check:
		facts.Checked[a.Revision.ID()] = nil
	case action.Inspect:
		facts.Inspected[a.ID()] = t.changesPods(a.Revision, observed.Class)
	case action.Compare:
		facts.Matches[a.Revision.ID()] = t.template.ID() == a.Revision.ID()
	case action.Diagnose:
		facts.Diagnosed[a.Object.Key()] = nil
	case action.Lookup:
		facts.Found[a.Ref.Key()] = observed.Live[a.Ref.Key()]
	case action.ReadPods:
		facts.NotePods(&action.PodList{Pods: t.pods()})
	case action.ReadManaged:
		facts.Managed = t.snapshot()
	case action.ReadAnswers:
		facts.Answers = w.answers(t, a.Job)
	case action.ReadLeases:
		facts.Leases = w.leases(t)
	case action.FreeLeases:
		w.freeLeases(t, a.Pods)
	case action.ReadProxyLogs:
		facts.ProxyLogs = w.proxyLogs(t, a.Pods)
	case action.RunProbe:
		facts.Probe, facts.ProbeLeft = w.runProbe(t, a), nil
	case action.RemoveProbe:
		facts.Probe, facts.ProbeLeft = nil, new(w.removeProbe(t, a))
	case action.ReadFinalizing:
		facts.Finalizing = t.finalizing()
	case action.ReadCreateFailure:
		facts.CreateFailure = new(string)
		if t.overQuota {
			*facts.CreateFailure = "exceeded quota"
		}
	case action.CompareSecret:
		facts.Secrets[a.Copy.Original()] = w.secretState(t, a.Copy)
	case action.KeepFailedLog:
		facts.KeptLog = new(false)
	case action.AskToStart:
		facts.MayStart = new(true)
	default:
		return false
	}
	return true
}

func (w *world) write(t *tenant, step action.Action, observed *situation.Observed) {
	w.writes++
	facts := &observed.Facts
	switch a := step.(type) {
	case action.AddFinalizer:
		t.edit(func(c *v1alpha1.Context) { c.Finalizers = []string{v1alpha1.Finalizer} })
	case action.WriteStatus:
		w.setStatus(t, a.Status)
	case action.Save:
		w.note("%s: saves %v, attempt %s, %v", t.name, a.Record.Revision, describe(a.Record.Attempt), a.Event)
		w.checkGate(t, a.Record, observed)
		w.checkProxyImage(t, a.Record)
		w.checkSave(t, a.Record, observed.ClassRecord)
		t.record = stored(w, a.Record)
	case action.Scale:
		w.scale(t, a.Replicas, observed)
		if a.Repair != nil {
			t.repairs.Note(*a.Repair, w.now)
		}
	case action.Apply:
		w.apply(t, a.Items, observed)
	case action.Remove:
		w.remove(t, a.Objects, facts)
	case action.RemoveFinalizer:
		w.removeContext(t)
	case action.DeletePods:
		facts.DeletedPods = true
		w.endPod(t)
	case action.PauseAutoscaler:
		live := *a.Autoscaler
		live.PausedReplicas, live.PausedByStagger = a.Paused, a.Paused
		t.others[live.Key()] = &live
	case action.CopySecret:
		original, copied := w.contents(t, a.Copy)
		*copied = original
		facts.Secrets[a.Copy.Original()] = w.secretState(t, a.Copy)
	case action.MarkNamespace:
		facts.MarkedNamespace = true
		t.ownNamespace = new(namespaces.For(t.controllerNamespace(), w.class, t.namespace()))
	default:
		w.fail("%s: unexpected %T", t.name, step)
	}
}

func describe(attempt *record.Attempt) string {
	if attempt == nil {
		return "none"
	}
	return fmt.Sprintf("%v (slot %d, %s)", attempt.Changes(), attempt.Slot, attempt.State)
}

func (w *world) scale(t *tenant, replicas int32, observed *situation.Observed) {
	w.note("%s: scales %s to %d", t.name, t.template.Version, replicas)
	w.renewLease(t)
	scale := *t.workload.Scale
	if replicas > 0 && scale.Replicas == 0 {
		w.checkStart(t, observed.ClassRecord)
		w.checkLeaseIsFree(t)
	}
	if replicas == 0 && scale.Replicas > 0 {
		w.checkStop(t, observed)
	}
	scale.Replicas, scale.Observed, scale.ScaledBy, observed.Facts.Pods = replicas, false, "", nil
	t.setScale(scale)
}

func (w *world) setStatus(t *tenant, status v1alpha1.ContextStatus) {
	if !reflect.DeepEqual(status, t.context.Status) {
		w.writes++
		t.edit(func(c *v1alpha1.Context) { c.Status = status })
		w.checkStatus(t)
	}
}

func (w *world) deliver(t *tenant) {
	if t.unsent != nil && !t.orphan {
		w.reports[t.name], t.unsent = *t.unsent, nil
	}
}

// restart lets the operator be down for a while. Kubernetes goes on meanwhile.
func (w *world) restart(downFor time.Duration) {
	for _, t := range w.tenants {
		for range 4 {
			w.kubernetes(t)
		}
	}
	w.advance(downFor)
	w.leadingSince = w.now
	w.note("the operator restarts")
	w.upgradeProxy()
	clear(w.reports)
	for _, t := range w.tenants {
		t.unsent, t.seen, t.ended = nil, len(w.records)-1, nil
		t.relist()
	}
}

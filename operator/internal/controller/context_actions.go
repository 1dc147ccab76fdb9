package controller

import (
	"context"
	"fmt"

	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func (p *contextPass) carryOut(ctx context.Context, action plan.Action) (err error) {
	facts := &p.observed.Facts
	switch a := action.(type) {
	case plan.Render:
		_, err = p.render(ctx, a.Revision)
	case plan.Check:
		facts.Checked[a.Revision.ID()], err = refusalIn(p.check(ctx, a))
	case plan.Lookup:
		facts.Found[a.Ref.Key()], err = p.perNamespace.Lookup(ctx, a.Ref)
	case plan.Inspect:
		facts.Inspected[a.Object.Key()], err = p.inspect(ctx, a.Object)
	case plan.ReadPods:
		facts.Pods, err = p.readPods(ctx, a.Workloads)
	case plan.ReadFinalizing:
		facts.Finalizing, err = p.readFinalizing(ctx, a.Kinds)
	case plan.ReadCreateFailure:
		facts.CreateFailure = new(string)
		*facts.CreateFailure, err = p.perNamespace.CreateFailure(ctx, a.Workload)
	case plan.AskToStart:
		if now := p.Clock.Now(); p.memory.startAt.IsZero() {
			p.memory.startAt = now.Add(p.starts.ReserveN(now, 1).DelayFrom(now))
		}
		facts.StartAt = new(p.memory.startAt)

	case plan.AddFinalizer:
		p.observed.Context, err = setFinalizer(ctx, p.client, p.contexts, p.observed.Context, true)
	case plan.Release:
		err = p.release(ctx)
	case plan.Save:
		err = p.save(ctx, a.Record, a.Event)
	case plan.WriteStatus:
		err = p.setStatus(ctx, a.Status)
	case plan.Scale:
		err = p.scale(ctx, a)
	case plan.Apply:
		err = p.apply(ctx, a)
	case plan.Remove:
		err = p.remove(ctx, a.Objects)
	case plan.DeletePods:
		err = p.deletePods(ctx, a.Pods)
	default:
		err = fmt.Errorf("unknown action %T", action)
	}
	return err
}

func (p *contextPass) save(ctx context.Context, next *record.Context, event *plan.Event) (err error) {
	if p.stored, err = p.contextRecords.Save(ctx, p.stored, next); err != nil {
		return err
	}
	// A namespace that is being deleted takes no events.
	if class := p.observed.Class; class != nil && event != nil && event.Reason == plan.EventAbandoned {
		p.publish(ctx, class, event)
	} else {
		p.publish(ctx, p.observed.Context, event)
	}
	return nil
}

func (p *contextPass) release(ctx context.Context) error {
	if err := p.contextRecords.Delete(ctx, p.stored); err != nil {
		return err
	}
	if p.observed.Orphan {
		return errPassOver
	}
	if _, err := setFinalizer(ctx, p.client, p.contexts, p.observed.Context, false); err != nil {
		return err
	}
	return errPassOver
}

func (p *contextPass) scale(ctx context.Context, scale plan.Scale) error {
	stopping := scale.Event != nil && scale.Event.Reason == plan.EventStopped
	if stopping {
		p.board.markStopping(p.owner)
	}
	live, err := p.perNamespace.Scale(ctx, scale.Workload, scale.Replicas)
	if err != nil {
		return fmt.Errorf("scaling %s to %d: %w", scale.Workload.Ref, scale.Replicas, err)
	}
	p.observed.Facts.Found[live.Key()] = live
	if scale.Replicas == 0 {
		p.observed.Facts.Pods = nil
	}
	switch now := p.Clock.Now(); {
	case scale.Fight && scale.Replicas == 0:
		p.memory.noteFight(now)
	case scale.Fight:
		p.memory.repairs.note(now)
	}
	p.publish(ctx, p.observed.Context, scale.Event)
	// When many stop at once, every scale-down goes out before any bookkeeping.
	if stopping && !scale.Fight && p.perNamespace.Get(live.Key()) != nil {
		p.contextQueue.add(p.key(), priorityStopping)
		return errPassOver
	}
	return nil
}

func (p *contextPass) readPods(ctx context.Context, workloads []inventory.Object) (*plan.PodList, error) {
	list := &plan.PodList{}
	for _, workload := range workloads {
		pods, sets, err := p.perNamespace.ReadPods(ctx, workload)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of %s: %w", workload.Ref, err)
		}
		list.Pods, list.ReplicaSets = append(list.Pods, pods...), append(list.ReplicaSets, sets...)
	}
	return list, nil
}

func (p *contextPass) deletePods(ctx context.Context, pods []inventory.Pod) error {
	p.observed.Facts.DeletedPods = true
	for _, pod := range pods {
		if err := p.perNamespace.DeletePod(ctx, pod); err != nil {
			return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

func (p *contextPass) remove(ctx context.Context, objects []inventory.Object) error {
	for _, object := range objects {
		if err := p.perNamespace.Remove(ctx, p.owner, object); err != nil {
			return fmt.Errorf("deleting %s: %w", object.Ref, err)
		}
		p.observed.Facts.Removed[object.Key()] = true
	}
	return nil
}

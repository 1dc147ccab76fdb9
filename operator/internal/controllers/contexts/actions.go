package contexts

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/update"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func (p *pass) carryOut(ctx context.Context, act action.Action) (err error) {
	facts := &p.observed.Facts
	switch a := act.(type) {
	case action.Render:
		p.render(ctx, a.Revision)
	case action.Check:
		err = note(facts.Checked, a.Revision.ID())(conditions.ObstacleIn(p.check(ctx, a)))
	case action.Lookup:
		err = note(facts.Found, a.Ref.Key())(p.Objects.Lookup(ctx, a.Ref))
	case action.Inspect:
		err = note(facts.Inspected, a.ID())(p.inspect(ctx, a))
	case action.ReadPods:
		var pods *action.PodList
		pods, err = p.readPods(ctx, a.Workloads)
		facts.NotePods(pods)
	case action.ReadFinalizing:
		facts.Finalizing, err = p.readFinalizing(ctx, a)
	case action.ReadCreateFailure:
		facts.CreateFailure = new(string)
		*facts.CreateFailure, err = p.Objects.CreateFailure(ctx, a.Workload)
	case action.ReadManaged:
		facts.Managed = p.Managed.Read(p.Leader.Lifetime, p.owner, a.Kinds)
	case action.ReadAnswers:
		facts.Answers = p.Queries.Read(p.Leader.Lifetime, p.owner, a.Job)
	case action.ReadLeases:
		facts.Leases, err = p.readLeases(ctx, a)
	case action.FreeLeases:
		p.freeLeases(ctx, a)
	case action.ReadProxyLogs:
		facts.ProxyLogs, err = p.readProxyLogs(ctx, a.Pods)
	case action.RunProbe:
		facts.Probe, facts.ProbeLeft = p.runProbe(ctx, a), nil
	case action.RemoveProbe:
		var left []string
		left, err = p.removeProbe(ctx, a)
		if err == nil {
			facts.Probe, facts.ProbeLeft = nil, &left
		}
	case action.AskToStart:
		facts.MayStart = new(p.Starts.Ask(p.key(), a.Periodic))
	case action.Diagnose:
		facts.Diagnosed[a.Object.Key()], err = p.diagnose(ctx, a.Object)
	case action.Compare:
		err = note(facts.Matches, a.ID())(p.compare(ctx, a))
	case action.CompareSecret:
		err = note(facts.Secrets, a.Copy.Original())(p.compareSecret(ctx, a.Copy))
	case action.CopySecret:
		err = note(facts.Secrets, a.Copy.Original())(p.Secrets.Fill(ctx, p.owner, a.Copy.Original(), a.Copy.Namespace))
	case action.ProtectFromArgoCD:
		p.Objects.ProtectFromArgoCD(ctx, a.Objects)
		facts.Protected = true
	case action.MarkNamespace:
		err = p.markNamespace(ctx, a)
	case action.KeepFailedLog:
		facts.KeptLog = new(p.keepFailedLog(ctx, a))
	case action.AddFinalizer:
		p.observed.Context, err = update.Finalizer(ctx, p.Client, p.Contexts.Cache, p.observed.Context, true)
	case action.RemoveFinalizer:
		err = p.removeFinalizer(ctx)
	case action.Save:
		err = p.save(ctx, a.Record, a.Event)
		if err == nil {
			p.noteRepair(ctx, a.Repair)
		}
	case action.PauseAutoscaler:
		err = p.pauseAutoscaler(ctx, a)
	case action.WriteStatus:
		err = p.setStatus(ctx, a.Status)
	case action.Scale:
		err = p.scale(ctx, a)
	case action.Apply:
		err = p.apply(ctx, a)
	case action.Remove:
		err = p.remove(ctx, a.Objects)
	case action.DeletePods:
		err = p.deletePods(ctx, a.Pods)
	default:
		err = fmt.Errorf("unknown action %T", act)
	}
	return err
}

// note enters an answer unless it comes with an error, after which the pass may go on.
func note[K comparable, V any](facts map[K]V, key K) func(V, error) error {
	return func(answer V, err error) error {
		if err == nil {
			facts[key] = answer
		}
		return err
	}
}

func (p *pass) save(ctx context.Context, next *record.Context, event *action.Event) (err error) {
	before := p.stored.Value
	p.noteCompared(next)
	p.stored, err = p.ContextRecords.Save(ctx, p.stored, next)
	if err != nil {
		return err
	}
	p.memory.unsaved = nil
	p.noteSleep(ctx, before, next)
	// A namespace that is being deleted takes no events.
	if class := p.observed.Class; class != nil && event != nil && event.Reason == action.EventAbandoned {
		p.Events.Publish(ctx, class, event)
	} else {
		p.Events.Publish(ctx, p.observed.Context, event)
	}
	return nil
}

func (p *pass) removeFinalizer(ctx context.Context) error {
	if err := p.dropOwnFailedLog(ctx); err != nil {
		return err
	}
	if err := p.ContextRecords.Delete(ctx, p.stored); err != nil {
		return err
	}
	if p.observed.Orphan {
		return errPassOver
	}
	if _, err := update.Finalizer(ctx, p.Client, p.Contexts.Cache, p.observed.Context, false); err != nil {
		return err
	}
	return errPassOver
}

func (p *pass) scale(ctx context.Context, scale action.Scale) error {
	stopping := scale.Event != nil && scale.Event.Reason == action.EventStopped
	if stopping {
		p.Rollouts.MarkStopping(p.owner)
	}
	// Not even the class's shared webhooks may keep a controller from stopping and starting again.
	webhooks := p.ownWebhooks()
	if class := p.observed.ClassRecord; class != nil {
		webhooks = append(webhooks, webhooksAmong(class.Shared.Objects)...)
	}
	live, err := p.Objects.Scale(ctx, scale.Workload, scale.Replicas, webhooks)
	if err != nil {
		return fmt.Errorf("scaling %s to %d: %w", scale.Workload.Ref, scale.Replicas, err)
	}
	p.observed.Facts.Found[live.Key()] = live
	// After a restore of etcd, this write can reach a generation that once had no pod.
	delete(p.memory.podless, live.UID)
	if scale.Replicas == 0 {
		p.observed.Facts.Pods = nil
	}
	if scale.Conflict {
		p.memory.noteScaleUp(p.Clock.Now())
	}
	p.noteRepair(ctx, scale.Repair)
	p.Events.Publish(ctx, p.observed.Context, scale.Event)
	// When many stop at once, every scale-down goes out before any bookkeeping.
	if stopping && !scale.Conflict && p.Objects.Get(live.Key()) != nil {
		p.Queue.Add(p.key(), queue.PriorityStopping)
		return errPassOver
	}
	return nil
}

// noteRepair does nothing for nil.
func (p *pass) noteRepair(ctx context.Context, made *repair.Repair) {
	if made != nil {
		p.memory.repairs.Note(*made, p.Clock.Now())
		event := &action.Event{Reason: action.EventRepaired, Message: made.Message(), Related: made.Ref}
		p.Events.Publish(ctx, p.observed.Context, event)
	}
}

// pauseAutoscaler lets a stop or a swap go on if the pause cannot be set. If the autoscaler then
// scales up, that is handled like anybody else's scaling.
func (p *pass) pauseAutoscaler(ctx context.Context, act action.PauseAutoscaler) error {
	switch err := p.Objects.PauseAutoscaler(ctx, act.Autoscaler, act.Paused); {
	case err == nil:
	case act.Paused:
		p.observed.Facts.Unpausable[act.Autoscaler.Key()] = true
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot pause the autoscaler", "object", act.Autoscaler.String())
		p.Queue.AddAfter(p.key(), queue.FirstRetry)
	default:
		return fmt.Errorf("resuming %s: %w", act.Autoscaler.Ref, err)
	}
	return nil
}

func (p *pass) remove(ctx context.Context, objects []inventory.Object) error {
	kept, err := p.Objects.Remove(ctx, apply.Removal{
		Owner:     p.owner,
		TenantUID: p.observed.Namespace.GetUID(),
		Objects:   objects,
	})
	p.Events.Publish(ctx, p.observed.Context, action.Kept(kept))
	if err != nil {
		return err
	}
	for _, object := range objects {
		// A watch may not have shown a finalizer yet. None can be added after the deletion, so this read is final.
		if object.IsCustom() {
			left, err := p.Objects.Lookup(ctx, object.Ref)
			if err != nil {
				return fmt.Errorf("reading %s: %w", object.Ref, err)
			}
			p.observed.Facts.Found[object.Key()] = left
		}
		p.observed.Facts.Removed[object.Key()] = true
	}
	return nil
}

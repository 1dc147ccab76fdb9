package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// unavailableRetry is how soon a lost package is looked for again.
const unavailableRetry = 5 * time.Second

// converge makes the cluster match the record: it swaps, applies, repairs, prunes and starts.
func (p *planner) converge() Action {
	if p.Record == nil || p.stop != nil || p.removing() || p.handsOff() {
		return nil
	}
	// A stopped Context goes straight to its pending version if a slot is about to be granted.
	if p.Record.Stopped && p.awaitsClass() {
		p.activity = cmp.Or(p.pending, p.choice.obstacle)
		return nil
	}
	if p.Record.Ignore != p.ignoreHash() && !p.rebuilt() {
		return p.save(nil, func(next *record.Context) {
			next.Ignore = p.ignoreHash()
			for i := range next.Objects {
				next.Objects[i].Fingerprint = ""
			}
		})
	}

	items, action := p.outOfStep()
	if action != nil {
		return action
	}
	if p.restartPending() {
		if scale, needed := p.scaleDown(nil); needed {
			return scale
		}
		if action, wait := p.awaitNoPods(p.workloads); action != nil || wait != "" {
			p.activity = waiting(p.swapReason(), wait)
			return action
		}
	}
	if len(items) > 0 {
		return p.apply(items)
	}
	if action := p.prune(); action != nil {
		return action
	}
	if p.Facts.Ending != "" {
		p.activity = waiting(v1alpha1.ReasonRetrying, p.Facts.Ending)
	}
	if refusal := p.standingRefusal(); refusal != nil {
		p.stall = p.standBy(refusal)
	}
	return p.start()
}

func (p *planner) awaitsClass() bool {
	if p.deleting || p.Orphan {
		return false
	}
	if p.wantsSlot {
		return !p.ClassRecord.Full
	}
	// The class needs a moment to prepare a version that nobody ran before.
	return len(p.choice.needs) > 0 && p.choice.obstacle != nil && p.choice.obstacle.reason == v1alpha1.ReasonWaitingForClass &&
		p.ClassRecord.Catalog.Error == "" && !p.ClassRecord.Catalog.Packages[p.choice.wish].Unreachable && p.ClassRecord.Shared.Trouble == nil
}

func (p *planner) ignoreHash() string {
	switch {
	case p.Class == nil:
		return p.Record.Ignore
	case len(p.Class.Spec.Ignore) == 0:
		return ""
	}
	return inventory.Hash(p.Class.Spec.Ignore)
}

// outOfStep lists the objects to apply, having made sure that the revision is rendered and that
// each workload among them is marked for a restart if it needs one.
func (p *planner) outOfStep() (items []Item, _ Action) {
	if p.rebuilt() {
		return nil, nil
	}
	for _, object := range p.Record.Objects {
		if live := p.live(object.Key()); p.needsApply(object, live) {
			items = append(items, Item{Object: object, Live: live})
		}
	}
	if len(items) == 0 {
		return nil, nil
	}
	if p.now.Before(p.NextRepair) && !slices.ContainsFunc(items, func(item Item) bool { return !item.isRepair() }) {
		p.wakeAt(p.NextRepair)
		return nil, nil
	}

	rendering, rendered := p.Facts.Rendered[p.Record.Revision.ID()]
	switch {
	case !rendered:
		return nil, Render{Revision: p.Record.Revision}
	case rendering.Unavailable:
		p.wakeAt(p.now.Add(unavailableRetry))
		p.activity = waiting(v1alpha1.ReasonWaitingForClass, fmt.Sprintf(
			"%s needs repair, which waits for version %s to be stored again", items[0].Object.Ref, p.Record.Revision.Version))
		return nil, nil
	case rendering.Refusal != nil:
		p.stall = stalled(rendering.Refusal.Reason, rendering.Refusal.Message)
		return nil, nil
	}

	for _, item := range items {
		object := item.Object
		if object.Workload == nil || object.Workload.Restart || item.Live == nil || !p.claim.Covers(object, item.Live) {
			continue
		}
		switch changesPods, inspected := p.Facts.Inspected[object.Key()]; {
		case !inspected:
			return nil, Inspect{Object: object}
		case changesPods:
			return nil, p.save(nil, func(next *record.Context) {
				next.Objects[inventory.Index(next.Objects, object.Key())].Workload.Restart = true
			})
		}
	}
	return items, nil
}

func (item Item) isRepair() bool {
	return item.Object.Fingerprint != "" && (item.Object.Workload == nil || !item.Object.Workload.Restart)
}

func (p *planner) needsApply(object inventory.Object, live *inventory.Live) bool {
	switch {
	case object.Prune || object.Borrowed || p.Facts.Applied[object.Key()]:
		return false
	case object.Namespace == p.Context.Namespace && p.namespaceEnding():
		return false // nothing can be created there, and what is being deleted must stay
	case object.Refused != nil:
		return p.Retry
	case object.Fingerprint == "" || (object.Workload != nil && object.Workload.Restart):
		return true
	case p.Unwatched[object.Key()]:
		p.wakeAt(p.now.Add(unavailableRetry))
		return false
	}
	return live == nil || live.Terminating || live.Fingerprint != object.Fingerprint
}

func (p *planner) apply(items []Item) Action {
	// Workloads wait until all else is in place.
	others := slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return item.Object.Workload != nil })
	if p.incomplete(others) {
		items = others
	}

	apply := Apply{Repair: slices.ContainsFunc(items, Item.isRepair)}
	var created []workload
	for _, item := range items {
		switch want := item.Object.Workload; {
		case want == nil || p.restartPending():
		case item.Live != nil && !item.Live.Terminating:
			item.Replicas = item.Live.Scale.Replicas // start sets them
		case !item.Object.Applied && !p.Record.Stopped && len(p.Pods) == 0 && item.Object.Refused == nil:
			item.Replicas = want.Replicas
			created = append(created, workload{Object: item.Object})
		}
		apply.Items = append(apply.Items, item)
	}
	if len(apply.Items) == 0 {
		p.stall = p.standBy(p.standingRefusal())
		return p.start()
	}
	if apply.Repair {
		first := apply.Items[slices.IndexFunc(apply.Items, Item.isRepair)]
		apply.Event = &Event{Reason: EventRepaired, Message: fmt.Sprintf("Repaired %s, which somebody had changed or deleted", first.Object.Ref)}
	}
	// A first workload is created running, which saves a write, so the rules for a start hold.
	if len(created) > 0 {
		if action, cleared := p.clearToStart(created); !cleared {
			return action
		}
		apply.Event = p.startEvent()
	}
	return apply
}

// incomplete reports whether a revision that has never been ready lacks a refused object, apart
// from those about to be tried again.
func (p *planner) incomplete(retried []Item) bool {
	if trial := p.trial(); trial == nil || trial.Ready || trial.Cause == record.CauseRollback {
		return false
	}
	return slices.ContainsFunc(p.Record.Objects, func(object inventory.Object) bool {
		return object.Refused != nil && object.Workload == nil && !object.Prune &&
			!slices.ContainsFunc(retried, func(item Item) bool { return item.Object.Key() == object.Key() })
	})
}

// unblockDeletions takes Stagger's finalizers off objects that somebody deletes outside the
// tenant's namespace, even during a stop. Otherwise a deleted controller namespace would never go,
// and could never be made anew.
func (p *planner) unblockDeletions() Action {
	if p.Record == nil || p.Gate.Suspend != nil {
		return nil
	}
	var held []inventory.Object
	for _, object := range p.Record.Objects {
		live := p.Live[object.Key()]
		if live != nil && live.Terminating && object.Namespace != p.Context.Namespace && !p.Facts.Removed[object.Key()] &&
			slices.ContainsFunc(live.Finalizers, func(finalizer string) bool { return slices.Contains(object.Finalizers, finalizer) }) {
			held = append(held, object)
		}
	}
	if len(held) == 0 {
		return nil
	}
	return Remove{Objects: held}
}

func (p *planner) prune() Action {
	dropped := slices.DeleteFunc(slices.Clone(p.Record.Objects), func(object inventory.Object) bool { return !object.Prune })
	if len(dropped) == 0 {
		return nil
	}
	if slices.ContainsFunc(dropped, func(object inventory.Object) bool { return !p.Facts.Removed[object.Key()] }) {
		return Remove{Objects: dropped}
	}
	return p.save(nil, func(next *record.Context) {
		next.Objects = slices.DeleteFunc(next.Objects, func(object inventory.Object) bool { return object.Prune })
	})
}

package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// unavailableRetry is how soon a lost package is looked for again.
const unavailableRetry = 5 * time.Second

// converge makes the cluster match the record: it swaps, applies, repairs, prunes and starts.
func (p *planner) converge(earlier findings) findings {
	if p.Record == nil || p.Stopped() || p.Removing() || p.HandsOff() || p.unadoptedNamespace() != nil {
		return findings{}
	}
	if earlier.mayStartAsleep {
		return findings{activity: conditions.Waiting(v1alpha1.ReasonStarting, "listing the managed objects, to see whether the controller has anything to do")}
	}
	// A stopped Context goes straight to its pending version if that is only a moment away.
	if p.WasStopped() && p.awaitsClass(earlier) {
		return findings{activity: cmp.Or(earlier.pending, p.Choice.Obstacle)}
	}
	items, found := p.itemsToApply()
	if found = p.recentConflict().and(found); found.acts() {
		return found
	}
	if p.RestartPending() {
		if wait, gone := p.endPods(nil, p.SwapReason()); !gone {
			return found.and(wait)
		}
	}
	if len(items) > 0 {
		return found.and(p.apply(items))
	}
	if prune := p.prune(); prune.acts() {
		return prune
	}
	if p.Facts.Ending != "" {
		found.activity = conditions.Waiting(v1alpha1.ReasonRetrying, p.Facts.Ending)
	}
	return found.and(p.stallOnObstacle()).and(p.start())
}

func (p *planner) awaitsClass(earlier findings) bool {
	if p.Deleting || p.Orphan {
		return false
	}
	if earlier.wantsSlot {
		return !p.ClassRecord.SlotsFull && !earlier.unreleased
	}
	// The class needs a moment to prepare a version that nobody ran before.
	return len(p.Choice.Needs)+len(earlier.needs) > 0 && !p.Record.Rebuilding() &&
		p.Choice.Obstacle != nil && p.Choice.Obstacle.Reason == v1alpha1.ReasonWaitingForClass && p.ClassRecord != nil &&
		p.ClassRecord.Catalog.Error == "" && !p.ClassRecord.Catalog.Packages[p.Choice.Target].Unreachable && p.ClassRecord.Shared.Trouble == nil
}

// renderCurrent makes sure that the record's revision is rendered. purpose says what waits if it cannot be.
func (p *planner) renderCurrent(purpose string) (_ findings, ready bool) {
	rendering, rendered := p.Facts.Rendered[p.Record.Revision.ID()]
	switch {
	case !rendered:
		return do(action.Render{Revision: p.Record.Revision}), false
	case rendering.Unavailable:
		return findings{wake: p.Now.Add(unavailableRetry), activity: conditions.Waiting(v1alpha1.ReasonWaitingForClass,
			fmt.Sprintf("%s waits for version %s to be stored again", purpose, p.Record.Revision.Version))}, false
	case rendering.Obstacle != nil:
		return findings{stall: rendering.Obstacle}, false
	}
	return findings{}, true
}

func (p *planner) stallOnObstacle() findings {
	obstacle := p.standingObstacle()
	if obstacle == nil {
		return findings{}
	}
	return retryOf(obstacle).and(findings{stall: obstacle})
}

func (p *planner) apply(items []action.Item) findings {
	// Workloads wait until all else is in place.
	others := slices.DeleteFunc(slices.Clone(items), func(item action.Item) bool { return item.Object.Workload != nil })
	if p.incomplete(others) {
		items = others
	}
	if len(items) == 0 {
		return p.stallOnObstacle().and(p.start())
	}

	var apply action.Apply
	var created []inventory.Workload
	for _, item := range items {
		switch want := item.Object.Workload; {
		case want == nil || p.RestartPending() || p.Asleep():
		case item.Live != nil && !item.Live.Terminating:
			item.Replicas = item.Live.Scale.Replicas // start sets them
		case !item.Object.Applied && !p.WasStopped() && len(p.Pods) == 0 && item.Object.Refused == nil:
			item.Replicas = want.Replicas
			created = append(created, inventory.Workload{Object: item.Object})
		}
		apply.Items = append(apply.Items, item)
	}
	// A first workload is created running, which saves a write, so the rules for a start hold.
	if len(created) > 0 {
		if wait, cleared := p.clearToStart(created); !cleared {
			return wait
		}
		apply.Event = p.startEvent()
	}
	return do(apply)
}

// incomplete reports whether a revision that has never been ready lacks a refused object, apart
// from those about to be tried again.
func (p *planner) incomplete(retried []action.Item) bool {
	if attempt := p.Attempt(); !attempt.NotYetReady() || attempt.Cause == record.CauseRollback {
		return false
	}
	return slices.ContainsFunc(p.Record.Objects, func(object inventory.Object) bool {
		return object.Refused != nil && object.Workload == nil && !object.Prune &&
			!slices.ContainsFunc(retried, func(item action.Item) bool { return item.Object.Key() == object.Key() })
	})
}

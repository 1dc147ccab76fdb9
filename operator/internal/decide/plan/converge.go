package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// resumePatience is how long a controller's start waits for a version that is nearly there.
const resumePatience = 5 * time.Second

// converge makes the cluster match the record: it swaps, applies, repairs, prunes and starts.
func (p *planner) converge(earlier findings) findings {
	if earlier.mayStartAsleep {
		return findings{
			activity: conditions.Waiting(v1alpha1.ReasonStarting,
				"listing the managed objects, to see whether the controller has anything to do"),
		}
	}
	if wait, waits := p.awaitPendingVersion(earlier); waits {
		return wait
	}

	items, found := p.itemsToApply()
	found = p.recentConflict().and(found)
	if found.acts() {
		return found
	}
	if p.RestartPending() {
		if wait, gone := p.endPodsToRestart(); !gone {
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

// awaitPendingVersion lets a stopped Context go straight to its next version if that is only a moment
// away. The wait is short, because nothing that is needed for a later revision may hold up a start.
func (p *planner) awaitPendingVersion(earlier findings) (_ findings, waits bool) {
	obstacle := cmp.Or(earlier.pending, p.Choice.Obstacle)
	// The class needs a moment to prepare a version that nobody ran before.
	preparing := len(p.Choice.Needs) > 0 && obstacle != nil && obstacle.Reason == v1alpha1.ReasonWaitingForClass
	if !p.WasStopped() || p.Mode != situation.Running || p.Orphan || (!preparing && !earlier.nearlyThere) {
		return findings{}, false
	}
	ended := p.Record.Stop.Ended
	if ended.IsZero() {
		return p.save(nil, func(next *record.Context) { next.Stop.Ended = p.Now.UTC() }), true
	}
	until := ended.Add(resumePatience)
	return findings{activity: obstacle, wake: until}, p.Now.Before(until) && !p.Now.Before(ended)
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
		case want == nil || p.RestartPending() || p.Mode == situation.Asleep:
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
	if attempt := p.Attempt(); !attempt.NotYetReady() || attempt.IsRollback() {
		return false
	}
	return slices.ContainsFunc(p.Record.Objects, func(object inventory.Object) bool {
		return object.Refused != nil && object.Workload == nil && !object.Prune &&
			!slices.ContainsFunc(retried, func(item action.Item) bool { return item.Object.Key() == object.Key() })
	})
}

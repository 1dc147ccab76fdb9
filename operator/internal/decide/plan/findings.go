package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// findings is what a step returns: an action, or else what it has found out for status, for the
// class's rollout, and about when to plan again.
type findings struct {
	action action.Action
	// publishFirst asks for status to be written before anything else happens.
	publishFirst bool

	// activity is what the Context waits for on its way, and stall what a person must mend.
	activity, stall *conditions.Obstacle
	// pending is why the next revision is not taken yet.
	pending *conditions.Obstacle
	// overdue is set if a revision that once worked has not been ready for a whole deadline.
	overdue *conditions.Obstacle
	// draining says what a deletion waits for, and stays why a revision that has failed cannot go back.
	draining, stays string
	// checks are the results so far of a revision's soak.
	checks checks.Results
	// probing is true while a check has a use for the objects of the probe.
	probing bool
	// podsGone is true once a stop or a sleep is confirmed.
	podsGone bool
	// awake says what keeps a controller from sleeping, and idle since when nothing has.
	awake *conditions.Obstacle
	idle  sleep.Timer
	// lastChanged names the managed object whose change that time began with.
	lastChanged string
	// mayStartAsleep is true while it is not known yet whether a new Context has anything to do.
	mayStartAsleep bool

	wantsSlot bool
	// nearlyThere is true if the next revision waits only for something that takes a moment.
	nearlyThere bool
	// wants are the scoped changes that would restart the controller, and examines the ids of those that may.
	wants    []record.Change
	examines []string
	// firstSoakOf is the id of a change in its first soak that the Context could take now, as the canary or after it.
	firstSoakOf string
	// skip says why the rollout should not wait for the Context, where only a step can tell.
	skip string
	// blocked says why a version or settings of the class's cannot be taken, by id.
	blocked map[string]*conditions.Obstacle
	// needs lists versions that the class must fetch or store.
	needs []string

	wake    time.Time
	await   *inventory.Ref
	refused bool
}

func do(next action.Action) findings { return findings{action: next} }

func wakeAt(t time.Time) findings { return findings{wake: t} }

// acts reports whether planning ends here, with something to carry out.
func (f findings) acts() bool { return f.action != nil || f.publishFirst }

// holds reports whether the step cannot go on, because it acts or because the next revision is pending.
func (f findings) holds() bool { return f.acts() || f.pending != nil }

// and adds later findings. The first reason why a revision is pending stays, because options are
// tried best first. Of everything else that there is only one of, the later one wins.
func (f findings) and(later findings) findings {
	if later.action != nil {
		f.action = later.action
	}
	f.publishFirst, f.podsGone = f.publishFirst || later.publishFirst, f.podsGone || later.podsGone
	f.activity, f.stall = cmp.Or(later.activity, f.activity), cmp.Or(later.stall, f.stall)
	f.pending, f.overdue, f.draining = cmp.Or(f.pending, later.pending), cmp.Or(later.overdue, f.overdue),
		cmp.Or(later.draining, f.draining)
	f.wantsSlot, f.nearlyThere = f.wantsSlot || later.wantsSlot, f.nearlyThere || later.nearlyThere
	f.wants, f.examines = slices.Concat(f.wants, later.wants), slices.Concat(f.examines, later.examines)
	f.probing, f.firstSoakOf = f.probing || later.probing, cmp.Or(f.firstSoakOf, later.firstSoakOf)
	f.lastChanged = cmp.Or(later.lastChanged, f.lastChanged)
	f.skip, f.stays = cmp.Or(later.skip, f.skip), cmp.Or(later.stays, f.stays)
	f.awake, f.idle, f.mayStartAsleep = cmp.Or(later.awake, f.awake), cmp.Or(later.idle, f.idle),
		f.mayStartAsleep || later.mayStartAsleep
	f.needs, f.checks = slices.Concat(f.needs, later.needs), slices.Concat(f.checks, later.checks)
	if len(later.blocked) > 0 {
		blocked := maps.Clone(later.blocked)
		maps.Copy(blocked, f.blocked)
		f.blocked = blocked
	}
	f.wake = timing.Earliest(f.wake, later.wake)
	// Only one object is watched, so anything else that is awaited needs the timer of refusals.
	f.refused = f.refused || later.refused || (f.await != nil && later.await != nil)
	f.await = cmp.Or(later.await, f.await)
	return f
}

// retryOf arranges for a refusal to be tried again when that could help.
func retryOf(obstacle *conditions.Obstacle) findings {
	if obstacle.Object.Name != "" {
		return findings{await: new(inventory.Ref(obstacle.Object))}
	}
	return findings{refused: true}
}

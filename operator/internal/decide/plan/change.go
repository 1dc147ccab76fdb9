package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// changeRevision takes the first option that renders, may start now, and passes a dry run.
func (p *planner) changeRevision() Action {
	if p.removing() || p.Orphan || (p.deleting && p.Record == nil) {
		return nil
	}
	// A drain may last for ever, so the controller is kept current during it. Nothing may delay a
	// deletion that could end.
	stuck := p.Facts.Finalizing != nil && len(p.Facts.Finalizing.Objects) > 0 && !p.namespaceEnding()
	if p.deleting && !p.rebuilt() && !stuck {
		return nil
	}
	for _, o := range p.choice.options {
		action, obstacle := p.consider(o)
		if action != nil {
			return action
		}
		p.pending = cmp.Or(p.pending, obstacle)
		if obstacle != nil && obstacle.stalls {
			p.blocked = append(p.blocked, p.subjectOf(o.revision))
		} else if o.cause != record.CauseTenant {
			break
		}
	}
	return nil
}

// subjectOf names the part of the class's that a revision changes.
func (p *planner) subjectOf(revision record.Revision) string {
	if p.Record == nil || revision.Version != p.Record.Revision.Version {
		return revision.Version
	}
	if revision.Settings != p.Record.Revision.Settings {
		return revision.Settings
	}
	return revision.ID()
}

func (p *planner) consider(o option) (Action, *obstacle) {
	id := o.revision.ID()
	if p.Record != nil && !p.rebuilt() {
		standing := resolver{state: p.ClassRecord, failures: p.Record.Failures}
		if obstacle := cmp.Or(standing.failed(cmp.Or(o.edit, id)), p.pathObstacle(o.revision.Version)); obstacle != nil {
			return nil, obstacle
		}
	}
	if obstacle := p.frozen(o); obstacle != nil {
		return nil, obstacle
	}

	rendering, rendered := p.Facts.Rendered[id]
	switch {
	case !rendered:
		return Render{Revision: o.revision}, nil
	case rendering.Unavailable:
		p.choice.needs = append(p.choice.needs, o.revision.Version)
		p.wakeAt(p.now.Add(unavailableRetry))
		return nil, waiting(v1alpha1.ReasonWaitingForClass, fmt.Sprintf("waiting for class %s to store version %s again", p.Class.Name, o.revision.Version))
	case rendering.Refusal != nil:
		return nil, stalled(rendering.Refusal.Reason, rendering.Refusal.Message)
	case p.Record == nil:
		return p.take(o, rendering, 0), nil
	}

	objects, changed := inventory.Merge(p.Record.Objects, rendering.Objects)
	if !changed || p.rebuilt() {
		return p.take(o, rendering, 0), nil
	}
	if action, obstacle := p.recheckRefusal(o.revision, objects); action != nil || obstacle != nil {
		return action, obstacle
	}
	grant, obstacle := p.admit(o)
	if obstacle != nil {
		return nil, obstacle
	}
	refusal, checked := p.Facts.Checked[id]
	switch {
	case !checked:
		return check(o.revision, objects), nil
	case refusal != nil:
		return p.saveRefusal(id, refusal), nil
	}
	return p.take(o, rendering, grant), nil
}

// pathObstacle judges a swap from the last version that was ready. Going back to that is always
// allowed where the one in between never started.
func (p *planner) pathObstacle(to string) *obstacle {
	from := p.Record.ReadyVersion
	if to == from && !p.restartPending() {
		from = p.Record.Revision.Version
	}
	if to == p.Record.Revision.Version {
		return nil
	}
	return pathObstacle(p.ClassRecord.Catalog, from, to)
}

// frozen says why the Context takes no revision at all now.
func (p *planner) frozen(o option) *obstacle {
	if p.stop != nil {
		return waiting(p.stop.Reason, "the change is applied when the Context runs again")
	}
	if cause := p.Gate.Suspend; cause != nil && (cause.ByAdmin || !o.forced) {
		return waiting(cause.Reason, "the change is applied when the suspension ends")
	}
	if cause := p.Gate.BrokenWindow; cause != nil && (cause.ByAdmin || !o.forced) && !p.rebuilt() {
		return waiting(cause.Reason, "the change is applied when the windows can be read")
	}
	return nil
}

// admit applies upgrade windows and the rollout's limits, and gives the grant that the swap uses.
func (p *planner) admit(o option) (grant int64, _ *obstacle) {
	trial := p.trial()
	if trial != nil && !trial.Ready && p.Record.Good != nil && o.revision.Equal(*p.Record.Good) {
		return trial.Grant, nil // a rollback never waits
	}
	underWay := trial != nil && !trial.Ready && !trial.Failed && (trial.Cause == record.CauseTenant || trial.Cause == record.CauseRollback)
	if underWay && o.cause == record.CauseClass && !o.forced {
		p.behindOwnSwap = true
		return 0, waiting(p.swapReason(), "the class's change waits for the swap that is under way")
	}
	// What is excluded must not start again, and with nothing running there is no swap to hold back.
	if o.forced && p.Record.Stopped {
		return 0, nil
	}
	if cause := p.Gate.ImposedUpgradesClosed; cause != nil {
		return 0, waiting(cause.Reason, cause.Message)
	}
	if cause := p.Gate.OwnUpgradesClosed; cause != nil && o.cause == record.CauseClass && !o.forced {
		return 0, waiting(cause.Reason, cause.Message)
	}
	if why := p.ClassRecord.Shared.NotReady; why != "" {
		return 0, waiting(v1alpha1.ReasonWaitingForShared, "waiting for the shared workloads of class "+p.Class.Name+" to become ready")
	}
	switch {
	case o.cause != record.CauseClass:
		return 0, nil
	case policy.Rollout(p.Class).Hold:
		return 0, waiting(v1alpha1.ReasonRolloutHeld, "an admin has put the rollout of class "+p.Class.Name+" on hold")
	case p.grant() != 0:
		return p.grant(), nil
	}
	p.wantsSlot = true
	return 0, waiting(v1alpha1.ReasonWaitingForSlot, fmt.Sprintf("%s waits for its turn under the class's maxConcurrent", rollout.Name(p.subjectOf(o.revision))))
}

// grant gives the slot that the class holds for this Context, unless it was given back.
func (p *planner) grant() int64 {
	if p.ClassRecord == nil || p.Record == nil {
		return 0
	}
	if grant := p.ClassRecord.Grants[p.Context.Namespace]; grant != p.Record.GrantDone {
		return grant
	}
	return 0
}

func (p *planner) hasUnusedGrant() bool {
	trial := p.trial()
	return p.grant() != 0 && (trial == nil || trial.Grant != p.grant())
}

func check(revision record.Revision, objects []inventory.Object) Check {
	return Check{Revision: revision, Objects: slices.DeleteFunc(objects, func(object inventory.Object) bool {
		return object.Prune || object.Fingerprint != ""
	})}
}

// recheckRefusal keeps a refused revision from being tried on every pass, and from asking for a slot.
func (p *planner) recheckRefusal(revision record.Revision, objects []inventory.Object) (Action, *obstacle) {
	id := revision.ID()
	known := p.Record.Refusals[id]
	if known == nil {
		return nil, nil
	}
	found, checked := p.Facts.Checked[id]
	switch {
	case !checked && p.Retry:
		return check(revision, objects), nil
	case checked && (found == nil || *found != *known):
		return p.saveRefusal(id, found), nil
	}
	return nil, p.standBy(known)
}

// standBy arranges for a refusal to be tried again when that could help.
func (p *planner) standBy(refusal *inventory.Refusal) *obstacle {
	if refusal.Obstacle.Name != "" && p.await == nil {
		p.await = &refusal.Obstacle
	} else {
		p.refused = true
	}
	return stalled(refusal.Reason, refusal.Message)
}

func (p *planner) saveRefusal(id string, refusal *inventory.Refusal) Action {
	return p.save(nil, func(next *record.Context) {
		maps.DeleteFunc(next.Refusals, func(known string, _ *inventory.Refusal) bool {
			return known == id || !slices.ContainsFunc(p.choice.options, func(o option) bool { return o.revision.ID() == known })
		})
		if refusal == nil {
			return
		}
		if next.Refusals == nil {
			next.Refusals = map[string]*inventory.Refusal{}
		}
		next.Refusals[id] = refusal
	})
}

// take records the intent to run a revision. Every write that follows is derived from the record.
func (p *planner) take(o option, rendering Rendering, grant int64) Action {
	next := &record.Context{ReconcileToken: p.reconcileToken(), Ignore: p.ignoreHash(), ClassManages: p.Class.Spec.Manages}
	if p.Record != nil {
		next = p.Record.Clone()
	}
	asked := record.Asked{Request: next.Request, Spec: next.Spec}
	if earlier := next.Trial; earlier != nil && (!earlier.Ready || earlier.Failed) {
		asked = earlier.GoodAsked
	}
	if o.honours {
		p.honour(next)
	}
	previous := next.Revision
	var changed bool
	next.Objects, changed = inventory.Merge(next.Objects, rendering.Objects)
	next.Revision, next.Manages, next.Refusals = o.revision, rendering.Manages, nil
	if !changed {
		if next.Trial == nil {
			next.Good, next.Proven = &o.revision, o.revision.Subjects()
		}
		return Save{Record: next}
	}

	trial := &record.Trial{Cause: o.cause, Edit: o.edit, Forced: o.forced, Grant: grant, GoodAsked: asked}
	trial.Waited = trial.Waited.Started(p.now)
	if o.cause == record.CauseClass && p.Record != nil && (next.Stopped && next.Trial == nil || p.health().ready) {
		trial.Generation = p.Context.Generation
	}
	if earlier := next.Trial; earlier != nil && earlier.Ready && !earlier.Failed {
		next.Good = &previous
	}
	next.Trial = trial
	if o.cause == record.CauseFirstStart {
		return Save{Record: next}
	}
	return Save{Record: next, Event: &Event{Reason: EventSwapping, Message: describeChange(previous, o.revision)}}
}

// honour notes that the tenant's spec is met.
func (p *planner) honour(next *record.Context) {
	next.Request, next.Spec = p.choice.request, p.choice.spec
}

func describeChange(from, to record.Revision) string {
	if from.Version != to.Version {
		return fmt.Sprintf("Swapping version %s for %s", from.Version, to.Version)
	}
	return fmt.Sprintf("Applying changed values or patches to version %s", to.Version)
}

package plan

import (
	"fmt"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// take records the intent to run a revision. Every write that follows is derived from the record.
// attempt has the slot and the baseline, if the swap has those.
func (p *planner) take(o situation.Option, rendering action.Rendering, attempt record.Attempt) findings {
	next := &record.Context{ReconcileToken: p.ReconcileToken(), Ignore: p.ignoreHash(), ClassManages: p.Class.Spec.Manages, NamespaceChecked: true}
	if p.Record != nil {
		next = p.Record.Clone()
	}
	if p.Record.Rebuilding() {
		next.LastKnownGood, next.Ignore, next.SettingsUnknown = p.recoverLastKnownGood(), p.ignoreHash(), false
	}
	previous := next.Revision
	objects, changed := inventory.Merge(next.Objects, rendering.Objects)
	if changed {
		p.beginAttempt(next, o, &attempt)
	} else {
		noteUnchanged(next, o.Revision)
	}
	if o.Honours {
		p.honour(next)
	}
	setRevision(next, o.Revision, rendering)
	next.Objects, next.Refusals = objects, nil
	if !changed || o.Cause == record.CauseFirstStart {
		return do(action.Save{Record: next})
	}
	return do(action.Save{Record: next, Event: &action.Event{Reason: action.EventSwapping, Message: describeChange(previous, o.Revision)}})
}

// setRevision also notes what the record must know of a revision without rendering it.
func setRevision(next *record.Context, revision record.Revision, rendering action.Rendering) {
	next.Revision, next.Manages, next.ServedWebhook = revision, rendering.Manages, rendering.ServedWebhook
	if next.Sleep != nil {
		next.Sleep.Freed = rendering.Requests
	}
}

// beginAttempt replaces the attempt under way, if any. next still holds the previous revision.
func (p *planner) beginAttempt(next *record.Context, o situation.Option, attempt *record.Attempt) {
	attempt.Cause, attempt.Edit, attempt.Forced, attempt.Timer = o.Cause, o.Edit, o.Forced, record.Stopwatch{}.Started(p.Now)
	attempt.GoodAsked = record.Asked{Request: next.Request, Spec: next.Spec}
	if next.Attempt != nil && attempt.Baseline == nil {
		attempt.Baseline = next.Attempt.Baseline // a restart must not hide what the unproved revision broke
	}
	if policy.Checks(p.Class).Startup != nil {
		attempt.Pods = p.restartCounts()
	}
	switch earlier := next.Attempt; {
	case (earlier.InSoak() || p.Untried()) && next.LastKnownGood == nil:
		// A revision that has not lasted its soak is a rollback's target only for want of any other.
		next.LastKnownGood = new(next.Revision)
	case earlier != nil:
		attempt.GoodAsked = earlier.GoodAsked
	}
	if o.Cause == record.CauseClass {
		attempt.Unreleased = p.isUnreleased(o)
		if (p.WasStopped() && next.Attempt == nil) || p.Asleep() || p.Health().Ready {
			attempt.Generation = p.Context.Generation
		}
	}
	next.Attempt, next.Checks, next.PendingBlame, next.Uncured = attempt, nil, nil, record.ObjectStates{}
	holdAttempt(next)
}

// noteUnchanged is for a revision that renders the same objects as the previous one, and so inherits
// whatever that has earned.
func noteUnchanged(next *record.Context, revision record.Revision) {
	if revision.Settings != next.Revision.Settings {
		next.UnaffectedBy = revision.Settings
	}
	if next.Attempt != nil {
		return
	}
	if next.LastKnownGood = &revision; next.Soaked == next.Revision.Subjects() {
		next.Soaked = revision.Subjects()
	}
}

// honour notes that the tenant's spec is met.
func (p *planner) honour(next *record.Context) {
	next.Request, next.Spec = p.Choice.Request, p.Choice.Spec
}

func describeChange(from, to record.Revision) string {
	if from.Version != to.Version {
		return fmt.Sprintf("Swapping version %s for %s", from.Version, to.Version)
	}
	return fmt.Sprintf("Applying changed values or patches to version %s", to.Version)
}

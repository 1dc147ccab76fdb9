package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// wakeUp ends a sleep.
func (p *planner) wakeUp(findings) findings {
	due, found := p.dueWakeUp()
	if due == nil {
		if why := p.neededByRollout(); why != "" && !found.acts() {
			due = p.sleepInput().WakeUp(v1alpha1.WakeRollout, why)
		}
	}
	if due != nil {
		return p.wake(due)
	}
	// A periodic wake-up is recorded only when its turn comes, so that a change can still overtake it.
	switch at := sleep.NextPeriodic(p.SleepRule, p.Context, p.Record.Sleep); {
	case found.acts() || at.IsZero():
	case p.Now.Before(at):
		return found.and(wakeAt(at))
	case p.Facts.MayStart == nil:
		return do(action.AskToStart{Periodic: true})
	case *p.Facts.MayStart:
		why := fmt.Sprintf("the class wakes it every %s", p.SleepRule.WakeEvery)
		return p.wake(p.sleepInput().WakeUp(v1alpha1.WakePeriodic, why))
	}
	return found
}

// noteWakeUp keeps a wake-up for when the controller may start again.
func (p *planner) noteWakeUp(findings) findings {
	if p.Record.Sleep == nil {
		return findings{}
	}
	due, found := p.dueWakeUp()
	if due == nil || p.Record.Sleep.Due != nil {
		return found
	}
	return p.save(nil, func(next *record.Context) { next.Sleep.Due = due })
}

// dueWakeUp gives the wake-up that the objects or a person call for, or else keeps the record of the sleep current.
func (p *planner) dueWakeUp() (*record.WakeUp, findings) {
	asleep, in := p.Record.Sleep, p.sleepInput()
	if p.SleepRule.Enabled() && p.Facts.Managed == nil {
		return nil, p.readManaged()
	}
	if due := cmp.Or(asleep.Due, p.whyWake(in)); due != nil {
		return due, findings{}
	}
	// The moments of a new period that have passed already would wake all long sleepers together.
	if asleep.WakeEvery != p.SleepRule.WakeEvery {
		return nil, p.save(nil, func(next *record.Context) {
			next.Sleep.WakeEvery, next.Sleep.WakeEverySince = p.SleepRule.WakeEvery, p.Now.UTC()
		})
	}
	found := wakeAt(in.NextResume())
	if p.Facts.Managed.Loading {
		found.wake = p.Now.Add(checks.LoadingRecheck)
	} else if held := in.NewlyHeld(asleep); held != nil {
		return nil, p.save(nil, func(next *record.Context) { next.Sleep.Held = held })
	}
	return nil, found
}

func (p *planner) whyWake(in sleep.Input) *record.WakeUp {
	if !p.SleepRule.Enabled() {
		return in.WakeUp(v1alpha1.WakeCannotSleep, "the class no longer lets it sleep")
	}
	if obstacle := p.sleepObstacle(); obstacle != nil {
		return in.WakeUp(v1alpha1.WakeCannotSleep, obstacle.Message)
	}
	var changed *record.WakeUp
	if why := in.Unwatchable(); why != "" {
		changed = in.WakeUp(v1alpha1.WakeCannotSleep, why)
	} else if !in.Loading {
		changed = in.Changed(p.Record.Sleep)
	}
	return cmp.Or(changed, in.AskedToWake(p.Record.Sleep))
}

// neededByRollout says why a revision that was taken during the sleep must run now, if it must.
func (p *planner) neededByRollout() string {
	if !p.Untried() || p.ClassRecord == nil || p.Attempt().HasFailed() {
		return ""
	}
	class := p.ClassRecord
	for _, release := range slices.Concat(class.Versions, class.Settings, class.Scoped) {
		taken := p.Record.Revision.Subjects().Has(release.ID) || record.HasID(p.Attempt().Changes(), release.ID)
		chosen := slices.Contains(release.Woken, p.Context.Namespace) || release.FirstSoak.IsCanary(p.Context.Namespace)
		if taken && chosen && !class.Halted(release.ID) {
			return "its wave needs a controller that proves " + release.String()
		}
	}
	return ""
}

// mustRunFirst reports whether a version can be reached only by way of the revision under way.
func (p *planner) mustRunFirst(to string) bool {
	attempt := p.Attempt()
	return attempt.NotYetReady() && !attempt.HasFailed() && p.pathObstacle(to) != nil &&
		version.PathObstacle(p.ClassRecord.Catalog, p.Record.Revision.Version, to) == nil
}

// runFirst is for an option of which mustRunFirst is true. Nobody waits for a sleeper's controller,
// so its start obeys the limits of the swap that it leads to.
func (p *planner) runFirst(o situation.Option) findings {
	why := fmt.Sprintf("version %s must have run before version %s can", p.Record.Revision.Version, o.Revision.Version)
	waiting := findings{pending: conditions.Waiting(v1alpha1.ReasonSwapping, why)}
	if !p.Untried() || p.Mode != situation.Asleep {
		return waiting
	}
	admitted, wait := p.admit(o)
	if admitted == nil {
		return wait
	}
	return p.save(nil, func(next *record.Context) {
		p.endSleep(next, *cmp.Or(next.Sleep.Due, p.sleepInput().WakeUp(v1alpha1.WakeRollout, why)))
		next.Attempt.Slot = admitted.attempt.Slot
	})
}

// wake records a wake-up. The start follows from the record.
func (p *planner) wake(due *record.WakeUp) findings {

	return p.save(nil, func(next *record.Context) { p.endSleep(next, *due) })
}

func (p *planner) endSleep(next *record.Context, woken record.WakeUp) {
	if woken.Cause == v1alpha1.WakeObjectChanged && len(situation.PodsOf(p.Pods, p.Workloads)) > 0 {
		woken.Interruptions = 1 + cmp.Or(next.LastWakeUp, &record.WakeUp{}).Interruptions
	}
	next.Sleep, next.LastWakeUp = nil, &woken
	if attempt := next.Attempt; attempt != nil && !attempt.HasFailed() {
		attempt.Timer = record.Stopwatch{}.Started(p.Now)
	}
}

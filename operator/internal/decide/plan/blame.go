package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file gives the earlier revision a limited time to cure what a check has found.

// awaitedOutcome gives the oldest that waits for a cure, or nil.
func (p *planner) awaitedOutcome() *record.Outcome {
	if i := slices.IndexFunc(p.Record.Outcomes, record.Outcome.AwaitsCheck); i >= 0 {
		return &p.Record.Outcomes[i]
	}
	return nil
}

func (p *planner) setCureTimer(timer record.Stopwatch) findings {
	return p.save(nil, func(next *record.Context) {
		next.Outcomes[slices.IndexFunc(next.Outcomes, record.Outcome.AwaitsCheck)].Cure.Timer = timer
	})
}

func (p *planner) stopCureTimer(findings) findings {
	if outcome := p.awaitedOutcome(); outcome != nil && outcome.Cure.Timer.Running() {
		return p.setCureTimer(outcome.Cure.Timer.Stopped(p.Now))
	}
	return findings{}
}

// settleBlame goes on through later attempts, such as for a Secret that has changed, so that none of
// them can make the class forget the failure.
func (p *planner) settleBlame(earlier findings) findings {
	outcome, attempt := p.awaitedOutcome(), p.Attempt()
	switch {
	case outcome == nil:
		return findings{}
	case attempt.NotYetReady() || attempt.HasFailed():
		return p.stopCureTimer(earlier)
	case !outcome.Cure.Timer.Running():
		return p.setCureTimer(outcome.Cure.Timer.Started(p.Now))
	}
	state, found := p.checkCure(*outcome.Cure)
	cured := state == v1alpha1.CheckPassing
	deadline := outcome.Cure.Timer.Reaches(checks.TimeToCure(*outcome.Cure, p.Class))
	if found.acts() || (!cured && state != v1alpha1.CheckFailed && p.Now.Before(deadline)) {
		return found.and(wakeAt(deadline))
	}
	settled, finding := outcome.Settled(cured), "the rollback did not cure that, so the cause lies in this namespace"
	switch {
	case cured && len(settled.Together) > 0:
		finding = "the rollback cured that, so the other changes of that attempt are tried again without this one"
	case cured:
		finding = "the rollback cured that, so the failure counts against the class's change"
	}
	settled.Message += "; " + finding
	event := &action.Event{
		Warning: true,
		Reason:  action.EventBlameSettled,
		Message: "A check had failed, and " + finding,
	}
	return p.save(event, func(next *record.Context) {
		next.Outcomes[slices.IndexFunc(next.Outcomes, record.Outcome.AwaitsCheck)] = settled
	})
}

// roomPatience is how long a pod may wait to be admitted and scheduled in a cluster that has room.
const roomPatience = time.Minute

// noteLackOfRoom clears a change that found no room, if the revision that followed it finds none either.
func (p *planner) noteLackOfRoom(h situation.Health) findings {
	if !h.Started || h.Placed || !slices.ContainsFunc(p.Record.Outcomes, record.Outcome.AwaitsRoom) {
		return findings{}
	}
	if due := p.Attempt().Timer.Reaches(roomPatience); p.Now.Before(due) {
		return wakeAt(due)
	}
	return p.save(nil, func(next *record.Context) { settleCures(next, false, record.Outcome.AwaitsRoom) })
}

package plan

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func (p *planner) readManaged() findings {
	return do(action.ReadManaged{Kinds: situation.Manages(p.Class, p.Record)})
}

// managedObjects gives the tenant's objects, or else the action that gets them.
func (p *planner) managedObjects() (checks.Snapshot, findings) {
	switch {
	case len(situation.Manages(p.Class, p.Record)) == 0:
		return checks.Snapshot{}, findings{}
	case p.Facts.Managed == nil:
		return checks.Snapshot{}, p.readManaged()
	}
	return *p.Facts.Managed, findings{}
}

// noteBaseline takes what the objects check compares the next revision with.
func (p *planner) noteBaseline(next *record.Attempt) findings {
	if earlier := p.Attempt(); earlier != nil && earlier.Baseline != nil {
		if earlier.Baseline.Problem == "" || !p.Untried() {
			next.Baseline = earlier.Baseline // what the unproved revision broke must not count as broken before
			return findings{}
		}
	}
	if p.soakOf(next) == 0 {
		return findings{}
	}
	snapshot, gather := p.managedObjects()
	if snapshot.Loading {
		return waitFor(v1alpha1.ReasonWaitingForChecks, "the objects check lists the managed objects before the swap").
			and(findings{wake: p.Now.Add(checks.LoadingRecheck), wantsSlot: p.slot() != 0})
	}
	next.Baseline = checks.TakeBaseline(snapshot, p.uncured())
	return gather
}

// uncured gives the objects that an earlier try has broken, if a retry has cut its rollback short.
func (p *planner) uncured() (broken record.ObjectStates) {
	for _, outcome := range p.Record.Outcomes {
		if outcome.Retried {
			broken = outcome.Cure.Broken
		}
	}
	return broken
}

func (p *planner) checkObjects(soak checks.Soak) (checks.Results, findings) {
	snapshot, gather := p.managedObjects()
	return checks.Results{checks.Objects(policy.Checks(p.Class), p.Attempt().Baseline, snapshot, soak, p.Now)}, gather
}

func (p *planner) objectsCured(cure record.Cure) (v1alpha1.CheckState, findings) {
	if cure.Probe || cure.Query != "" {
		return "", findings{}
	}
	snapshot, gather := p.managedObjects()
	return passingIf(checks.ObjectsCured(cure, snapshot)), gather
}

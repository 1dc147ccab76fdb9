package plan

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// check is one way to judge a revision. A hook that is nil has nothing to say at that point. Where a hook's
// findings act, its other results do not count.
type check struct {
	// name is what checks.disabled calls it. One without a name is on where the class configures it.
	name v1alpha1.CheckName
	// tenantCanCause is true if a tenant can make it fail and pass again at will.
	tenantCanCause bool
	// before notes in the next attempt what the check needs to know of the time before the swap.
	before func(*planner, *record.Attempt) findings
	// starting judges a revision on its way up, which is not ready for as long as there is a result.
	starting func(*planner, situation.Health) (checks.Results, findings)
	// soaking judges one that is ready.
	soaking func(*planner, checks.Soak) (checks.Results, findings)
	// cured gives Passing or Failed once it knows whether a rollback has mended a failure of its own.
	cured func(*planner, record.Cure) (v1alpha1.CheckState, findings)
}

// allChecks has a row for each file check_*.go.
var allChecks = []check{
	{name: v1alpha1.CheckStartup, starting: (*planner).checkStartup},
	{name: v1alpha1.CheckLeader, before: (*planner).noteLeaders, starting: (*planner).checkLeader},
	{
		name: v1alpha1.CheckObjects, tenantCanCause: true,
		before: (*planner).noteBaseline, soaking: (*planner).checkObjects, cured: (*planner).objectsCured,
	},
	{name: v1alpha1.CheckRefusals, before: (*planner).noteRefusals, soaking: (*planner).checkRefusals},
	{soaking: (*planner).checkProbe, cured: (*planner).probeCured},
	{tenantCanCause: true, soaking: (*planner).checkQueries, cured: (*planner).queryCured},
}

// prepareChecks lets each check take its notes, or else says what to do first or why the change is pending.
func (p *planner) prepareChecks(next *record.Attempt) findings {
	for _, c := range allChecks {
		if c.before == nil || !policy.CheckIsOn(p.Class, c.name) {
			continue
		}
		if wait := c.before(p, next); wait.holds() {
			return wait
		}
	}
	return findings{}
}

// runChecks gives the results in its findings, or else the action that gathers what those need.
func (p *planner) runChecks(run func(check) (checks.Results, findings)) (found findings) {
	for _, c := range allChecks {
		if !policy.CheckIsOn(p.Class, c.name) {
			continue
		}
		results, more := run(c)
		if more.acts() {
			return more
		}
		for i := range results {
			results[i].TenantCanCause = c.tenantCanCause
		}
		found = found.and(more).and(findings{checks: results, wake: results.Wake()})
	}
	return found
}

func (p *planner) checkStart(h situation.Health) findings {
	return p.runChecks(func(c check) (checks.Results, findings) {
		if c.starting == nil {
			return nil, findings{}
		}
		return c.starting(p, h)
	})
}

// checkSoak spares a Context that merely starts on what everybody has, since no rollout waits for its results.
func (p *planner) checkSoak(soak checks.Soak) findings {
	soak.IsFirstStart = p.Attempt().Change.Kind == record.ChangeFirstStart
	if p.soakLength() == 0 || (soak.IsFirstStart && !p.runsUnfinishedRollout()) {
		return findings{}
	}
	return p.runChecks(func(c check) (checks.Results, findings) {
		if c.soaking == nil {
			return nil, findings{}
		}
		return c.soaking(p, soak)
	})
}

func (p *planner) runsUnfinishedRollout() bool {
	revision := p.Record.Revision
	return p.ClassRecord != nil && slices.ContainsFunc([]string{revision.Version, revision.Settings},
		func(id string) bool {
			release := p.ClassRecord.ReleaseOf(id, p.Choice.Request.Channel)
			return release != nil && !release.Complete
		})
}

// checkCure asks even a check that has been disabled since it failed.
func (p *planner) checkCure(cure record.Cure) (state v1alpha1.CheckState, found findings) {
	for _, c := range allChecks {
		if c.cured != nil {
			own, more := c.cured(p, cure)
			state, found = cmp.Or(state, own), found.and(more)
		}
	}
	return state, found
}

func passingIf(cured bool) v1alpha1.CheckState {
	if cured {
		return v1alpha1.CheckPassing
	}
	return v1alpha1.CheckWaiting
}

func (p *planner) failCheck(results checks.Results, placed bool) findings {
	failed := results.First(v1alpha1.CheckFailed)
	why := failed.Explain()
	// What kept the revision from being ready is the likeliest cause.
	if awaited := results.First(v1alpha1.CheckWaiting); awaited != nil && p.Attempt().NotYetReady() {
		why = awaited.Message + ", and " + why
	}
	return p.fail(failure{
		reason: v1alpha1.ReasonCheckFailed,
		why:    why,
		placed: placed,
		checks: results,
		cure:   failed.Cure,
	})
}

// placeholders are those of a query or a probe.
func (p *planner) placeholders() policy.QueryScope {
	return policy.QueryScope{
		Namespace: p.Context.Namespace, ControllerNamespace: p.ControllerNamespace,
		Instance: render.Instance(p.Context.Name, p.Context.Namespace), Version: p.Record.Revision.Version,
	}
}

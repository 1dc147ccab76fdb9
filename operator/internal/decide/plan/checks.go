package plan

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// takeBaseline gives what the objects check compares the next revision with, or what to do first.
func (p *planner) takeBaseline() (*record.Baseline, findings) {
	switch earlier := p.Attempt(); {
	case earlier != nil && earlier.Baseline != nil && (earlier.Baseline.Problem == "" || !p.Untried()):
		return earlier.Baseline, findings{} // what the unproved revision broke must not count as broken before
	case policy.Checks(p.Class).Objects == nil || policy.Duration(p.Choice.Wave.Soak) == 0:
		return nil, findings{}
	case p.Facts.Managed == nil:
		return nil, p.readManaged()
	case p.Facts.Managed.Loading:
		return nil, findings{
			wake:      p.Now.Add(checks.LoadingRecheck),
			wantsSlot: p.slot() != 0,
			pending: conditions.Waiting(
				v1alpha1.ReasonWaitingForChecks, "the objects check lists the managed objects before the swap"),
		}
	}
	return checks.TakeBaseline(*p.Facts.Managed, p.uncured()), findings{}
}

func (p *planner) readManaged() findings {
	return do(action.ReadManaged{Kinds: situation.Manages(p.Class, p.Record)})
}

// answers gives the results of the queries since a time, or else the action that gets them.
// One job runs for a Context, so while a cure is awaited, a soak shares the job of that.
func (p *planner) answers(check v1alpha1.PrometheusCheck, since time.Time) (checks.Answers, findings) {
	if outcome := p.awaitedOutcome(); outcome != nil && outcome.Cure.Timer.Running() {
		since = outcome.Cure.Timer.Since
	}
	job := checks.JobFor(check, policy.QueryScope{
		Namespace: p.Context.Namespace, ControllerNamespace: p.ControllerNamespace,
		Instance: render.Instance(p.Context.Name, p.Context.Namespace), Version: p.Record.Revision.Version,
	}, since)
	if known := p.Facts.Answers; known != nil && known.Job.Equal(job) {
		return *known, findings{}
	}
	return checks.Answers{}, do(action.ReadAnswers{Job: job})
}

// runChecks judges a revision that is ready, or else gives the action that gathers what that needs.
func (p *planner) runChecks(soak checks.Soak) (results checks.Results, gather findings) {
	wanted := policy.Checks(p.Class)
	if p.soakLength() == 0 {
		return nil, findings{}
	}
	if wanted.Objects != nil {
		if p.Facts.Managed == nil {
			return nil, p.readManaged()
		}
		results = append(results, checks.Objects(*wanted.Objects, p.Attempt().Baseline, *p.Facts.Managed, soak, p.Now))
	}
	if wanted.Prometheus != nil {
		answers, gather := p.answers(*wanted.Prometheus, soak.Since)
		if gather.acts() {
			return nil, gather
		}
		results = append(results, checks.Queries(*wanted.Prometheus, answers, soak, p.Now)...)
	}
	return results, findings{}
}

// checkStartup fails a revision whose pod cannot start, without waiting for the deadline.
func (p *planner) checkStartup(h situation.Health) findings {
	check, attempt := policy.Checks(p.Class).Startup, p.Attempt()
	if check == nil || !h.Started {
		return findings{}
	}
	result, pullFailingSince := checks.Startup(*check, *attempt, situation.PodsOf(p.Pods, p.Workloads), p.Now)
	switch {
	case result.State == v1alpha1.CheckFailed:
		return p.failCheck(checks.Results{result}, h.Placed)
	case !pullFailingSince.Equal(attempt.PullFailingSince):
		return p.save(nil, func(next *record.Context) { next.Attempt.PullFailingSince = pullFailingSince })
	}
	return wakeAt(result.Wake)
}

func (p *planner) failCheck(results checks.Results, placed bool) findings {
	failed := results.First(v1alpha1.CheckFailed)
	return p.fail(failure{
		reason: v1alpha1.ReasonCheckFailed, why: failed.Explain(), placed: placed, checks: results, cure: failed.Cure,
	})
}

package plan

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// takeBaseline gives what the objects check compares the next revision with, or what to do first.
func (p *planner) takeBaseline() (*record.Baseline, findings) {
	switch earlier := p.attempt(); {
	case policy.Checks(p.Class).Objects == nil || policy.Duration(p.choice.wave.Soak) == 0:
		return nil, findings{}
	case earlier != nil && earlier.Baseline != nil:
		return earlier.Baseline, findings{} // what the unproved revision broke must not count as broken before
	case p.Facts.Managed == nil:
		return nil, p.readManaged()
	case p.Facts.Managed.Loading:
		return nil, findings{wake: p.now.Add(checks.LoadingRecheck), wantsSlot: p.slot() != 0, pending: conditions.Waiting(
			v1alpha1.ReasonWaitingForChecks, "the objects check lists the managed objects before the swap")}
	}
	return checks.TakeBaseline(*p.Facts.Managed), findings{}
}

func (p *planner) readManaged() findings { return do(ReadManaged{Kinds: Manages(p.Class, p.Record)}) }

// answers gives the results of the queries since a time, or else the action that gets them.
func (p *planner) answers(check v1alpha1.PrometheusCheck, since time.Time) (checks.Answers, findings) {
	job := checks.JobFor(check, policy.QueryScope{
		Namespace: p.Context.Namespace, ControllerNamespace: p.ControllerNamespace,
		Instance: render.Instance(p.Context.Name, p.Context.Namespace), Version: p.Record.Revision.Version,
	}, since)
	if known := p.Facts.Answers; known != nil && known.Job.Equal(job) {
		return *known, findings{}
	}
	return checks.Answers{}, do(ReadAnswers{Job: job})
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
		results = append(results, checks.Objects(*wanted.Objects, p.attempt().Baseline, *p.Facts.Managed, soak, p.now))
	}
	if wanted.Prometheus != nil {
		answers, gather := p.answers(*wanted.Prometheus, soak.Since)
		if gather.acts() {
			return nil, gather
		}
		results = append(results, checks.Queries(*wanted.Prometheus, answers, soak, p.now)...)
	}
	return results, findings{}
}

// checkStartup fails a revision whose pod cannot start, without waiting for the deadline.
func (p *planner) checkStartup(h health) findings {
	check, attempt := policy.Checks(p.Class).Startup, p.attempt()
	if check == nil || !h.started {
		return findings{}
	}
	result, pullFailingSince := checks.Startup(*check, *attempt, podsOf(p.Pods, p.workloads), p.now)
	switch {
	case result.State == v1alpha1.CheckFailed:
		return p.failCheck(checks.Results{result}, h.placed)
	case !pullFailingSince.Equal(attempt.PullFailingSince):
		return p.save(nil, func(next *record.Context) { next.Attempt.PullFailingSince = pullFailingSince })
	}
	return wakeAt(result.Wake)
}

// failCheck fails the attempt. What the objects check or a query found may be the namespace's own
// doing, so it counts against the class's change only once the rollback has cured it.
func (p *planner) failCheck(results checks.Results, placed bool) findings {
	failed := results.First(v1alpha1.CheckFailed)
	found := p.fail(failed.Explain(), placed)
	if save, saves := found.action.(Save); saves {
		next := save.Record
		next.Checks = results.Statuses()
		if failure := &next.Failures[len(next.Failures)-1]; failed.Blame != nil && failure.Counts {
			if failure.Counts = false; failure.Reason == v1alpha1.ReasonRolledBack {
				next.PendingBlame = failed.Blame
			}
		}
	}
	return found
}

// settleBlame gives the earlier revision a limited time to cure what a check has found.
func (p *planner) settleBlame(findings) findings {
	if p.Record == nil || p.Record.PendingBlame == nil {
		return findings{}
	}
	blame := *p.Record.PendingBlame
	if running := !p.stopped() && !p.handsOff() && p.attempt() == nil; running != blame.Timer.Running() {
		return p.save(nil, func(next *record.Context) {
			if next.PendingBlame.Timer = blame.Timer.Stopped(p.now); running {
				next.PendingBlame.Timer = blame.Timer.Started(p.now)
			}
		})
	} else if !running {
		return findings{}
	}
	cured, gather := p.isCured(blame)
	deadline := blame.Timer.Reaches(checks.TimeToCure(blame, p.Class))
	if gather.acts() || (!cured && p.now.Before(deadline)) {
		return gather.and(wakeAt(deadline))
	}
	outcome := "the rollback cured that, so the failure counts against the class's change"
	if !cured {
		outcome = "the rollback did not cure that, so the cause lies in this namespace"
	}
	return p.save(&Event{Warning: true, Reason: EventBlameSettled, Message: "A check had failed, and " + outcome}, func(next *record.Context) {
		failure := &next.Failures[len(next.Failures)-1]
		failure.Counts, failure.Doubtful, failure.Message = cured, failure.Doubtful || !cured, failure.Message+"; "+outcome
		next.PendingBlame = nil
	})
}

func (p *planner) isCured(blame record.PendingBlame) (bool, findings) {
	switch check := policy.Checks(p.Class).Prometheus; {
	case blame.Query == "" && p.Facts.Managed == nil:
		return false, p.readManaged()
	case blame.Query == "":
		return checks.ObjectsCured(blame, *p.Facts.Managed), findings{}
	case check != nil:
		answers, gather := p.answers(*check, blame.Timer.Since)
		return !gather.acts() && checks.QueryCured(blame, *check, answers), gather
	}
	return false, findings{}
}

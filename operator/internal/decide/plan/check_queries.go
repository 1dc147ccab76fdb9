package plan

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// answers gives the results of the queries since a time, or else the action that gets them.
// One job runs for a Context, so while a cure is awaited, a soak shares the job of that.
func (p *planner) answers(check v1alpha1.PrometheusCheck, since time.Time) (checks.Answers, findings) {
	if outcome := p.awaitedOutcome(); outcome != nil && outcome.Cure.Timer.Running() {
		since = outcome.Cure.Timer.Since
	}
	job := checks.JobFor(check, p.placeholders(), since)
	if known := p.Facts.Answers; known != nil && known.Job.Equal(job) {
		return *known, findings{}
	}
	return checks.Answers{Job: job}, do(action.ReadAnswers{Job: job})
}

func (p *planner) checkQueries(soak checks.Soak) (checks.Results, findings) {
	check := policy.Checks(p.Class).Prometheus
	if check == nil {
		return nil, findings{}
	}
	answers, gather := p.answers(*check, soak.Since)
	return checks.Queries(*check, answers, soak, p.Now), gather
}

func (p *planner) queryCured(cure record.Cure) (v1alpha1.CheckState, findings) {
	check := policy.Checks(p.Class).Prometheus
	if check == nil || cure.Query == "" {
		return "", findings{}
	}
	answers, gather := p.answers(*check, cure.Timer.Since)
	return passingIf(checks.QueryCured(cure, *check, answers)), gather
}

package plan

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// maxFailures bounds the failures in a record. The oldest is forgotten first.
const maxFailures = 8

// blame says what the attempt's failure is remembered under, and whether it speaks against that.
// placed is true if every pod was admitted and scheduled.
func (p *planner) blame(placed bool) record.Failure {
	attempt, revision, good := p.Attempt(), p.Record.Revision, p.Record.LastKnownGood
	failure := record.Failure{Subject: cmp.Or(attempt.Edit, revision.ID()), Doubtful: len(revision.Values) > 0}
	if attempt.Edit != "" {
		failure.Spec = p.Record.Spec
	}
	if attempt.Cause == record.CauseClass && good != nil && good.Subjects() != revision.Subjects() {
		request := p.Record.Request
		if good.Version != revision.Version {
			// The version may be one that the tenant pinned, and that had not finished its soak.
			failure.Subject, failure.With = revision.Version, revision.Settings
			failure.Doubtful = failure.Doubtful || (request != attempt.GoodAsked.Request && request.Version != "" && !request.ByOverride)
		} else {
			// The settings may be meant for a newer version than the tenant has chosen.
			failure.Subject, failure.With = revision.Settings, revision.Version
			failure.Doubtful = failure.Doubtful || (request.Version != "" && !request.ByOverride)
		}
		if untouched := !p.Orphan && attempt.Generation == p.Context.Generation; untouched {
			failure.Counts, failure.NeverPlaced = placed, !placed
		}
	}
	if p.ClassRecord != nil {
		failure.RetryToken = p.ClassRecord.RetryTokenFor(failure.Subject)
	}
	return failure
}

// addFailure also ends any open blame: the earlier revision has failed too, so it cured nothing.
func addFailure(next *record.Context, failure record.Failure) {
	next.PendingBlame = nil
	failures := slices.DeleteFunc(next.Failures, func(known record.Failure) bool { return known.Blocks(failure.Subject, failure.With) })
	next.Failures = append(failures[max(0, len(failures)-maxFailures+1):], failure)
}

// forgetFailures lets a Context try again when its tenant or the admin asks.
func (p *planner) forgetFailures(findings) findings {
	if p.Record == nil {
		return findings{}
	}
	token := p.ReconcileToken()
	asked := token != p.Record.ReconcileToken && token != ""
	void := func(failure record.Failure) bool {
		editedSince := failure.Spec != "" && failure.Spec != p.Choice.Spec && !p.Orphan
		return asked || editedSince || (p.ClassRecord != nil && !p.ClassRecord.Stands(failure))
	}
	if !asked && !slices.ContainsFunc(p.Record.Failures, void) {
		return findings{}
	}
	// The last failure is that of an attempt that has failed and stays.
	own := p.FailedAttempt()
	return p.save(nil, func(next *record.Context) {
		if last := len(next.Failures) - 1; last >= 0 && void(next.Failures[last]) && next.PendingBlame != nil {
			next.Uncured, next.PendingBlame = next.PendingBlame.Broken, nil
		}
		next.Failures = slices.DeleteFunc(next.Failures, void)
		if asked {
			next.ReconcileToken = token
		}
		if was := next.Attempt; was.HasFailed() && (own == nil || void(*own)) {
			next.Attempt = &record.Attempt{Cause: was.Cause, Edit: was.Edit, Forced: was.Forced, Unreleased: was.Unreleased, GoodAsked: was.GoodAsked, Baseline: was.Baseline}
			next.Checks = nil
		}
	})
}

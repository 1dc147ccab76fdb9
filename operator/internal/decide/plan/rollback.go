package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// maxFailures bounds the failures in a record. The oldest is forgotten first.
const maxFailures = 8

// fail ends a trial: it goes back to the last good revision where it may, and else stays and stalls.
func (p *planner) fail(why string, placed bool) Action {
	trial, revision := p.trial(), p.Record.Revision
	failure := record.Failure{Subject: cmp.Or(trial.Edit, revision.ID()), Doubtful: len(revision.Values) > 0}
	if trial.Edit != "" {
		failure.Spec = p.Record.Spec
	}
	if good := p.Record.Good; trial.Cause == record.CauseClass && good != nil {
		switch {
		case good.Version != revision.Version:
			failure.Subject = revision.Version
		case good.Settings != revision.Settings:
			failure.Subject = revision.Settings
			// The settings may be meant for a newer version than the tenant has chosen.
			failure.Doubtful = failure.Doubtful || (p.Record.Request.Version != "" && !p.Record.Request.ByOverride)
		}
		failure.Counts = placed && !p.Orphan && trial.Generation == p.Context.Generation && failure.Subject != revision.ID()
	}
	if p.ClassRecord != nil {
		failure.RetryToken = p.ClassRecord.RetryToken
	}

	rendering, action, whyNot := p.wayBack()
	if action != nil {
		return action
	}
	if whyNot != "" {
		failure.Reason = v1alpha1.ReasonProgressDeadlineExceeded
		failure.Message = fmt.Sprintf("version %s failed: %s; %s", revision.Version, why, whyNot)
		return p.save(&Event{Warning: true, Reason: EventFailed, Message: failure.Message}, func(next *record.Context) {
			giveBack(next)
			next.Trial.Failed, next.Trial.Waited, next.Trial.Soaked = true, record.Stopwatch{}, record.Stopwatch{}
			addFailure(next, failure)
		})
	}
	failure.Reason = v1alpha1.ReasonRolledBack
	failure.Message = fmt.Sprintf("version %s was rolled back to %s because %s", revision.Version, p.Record.Good.Version, why)
	if revision.Version == p.Record.Good.Version {
		failure.Message = "a change of values or patches was rolled back because " + why
	}
	return p.save(&Event{Warning: true, Reason: EventRolledBack, Message: failure.Message}, func(next *record.Context) {
		addFailure(next, failure)
		p.goBack(next, rendering)
	})
}

func failedObstacle(failure record.Failure) *obstacle {
	return stalled(failure.Reason, failure.Message+". Once the cause is mended, run kubectl stagger retry")
}

// abandonHalted takes back a swap to something that has since been halted, unless it became ready.
func (p *planner) abandonHalted() Action {
	trial, revision, good := p.trial(), p.Record.Revision, p.Record.Good
	if trial.Ready || good == nil || p.ClassRecord == nil {
		return nil
	}
	subject := revision.Version
	if subject == good.Version || !p.ClassRecord.Halted(subject) {
		if subject = revision.Settings; subject == good.Settings || !p.ClassRecord.Halted(subject) {
			return nil
		}
	}
	rendering, action, whyNot := p.wayBack()
	if action != nil || whyNot != "" {
		return action
	}
	message := fmt.Sprintf("Going back to version %s, because the class has halted %s", good.Version, rollout.Name(subject))
	return p.save(&Event{Warning: true, Reason: EventRolledBack, Message: message}, func(next *record.Context) {
		p.goBack(next, rendering)
	})
}

// wayBack gives the rendering of the last good revision, or the action that gets it, or why there
// is no going back.
func (p *planner) wayBack() (_ Rendering, _ Action, whyNot string) {
	good := p.Record.Good
	if good == nil || good.Equal(p.Record.Revision) {
		return Rendering{}, nil, "there is no earlier revision to go back to"
	}
	if p.Class != nil && good.Version != p.Record.Revision.Version {
		if allowed, err := channel.ParseAllowed(p.Class.Spec.AllowedVersions); err == nil && !allowed.Contains(good.Version) {
			return Rendering{}, nil, fmt.Sprintf("it stays, because the class no longer allows version %s", good.Version)
		}
	}
	// A version that never started has changed nothing that would stand in the way.
	if p.ClassRecord != nil && !p.restartPending() && channel.Compare(good.Version, p.Record.Revision.Version) < 0 {
		if obstacle := pathObstacle(p.ClassRecord.Catalog, p.Record.Revision.Version, good.Version); obstacle != nil {
			return Rendering{}, nil, "it stays, because " + obstacle.message
		}
	}
	rendering, rendered := p.Facts.Rendered[good.ID()]
	switch {
	case !rendered:
		return Rendering{}, Render{Revision: *good}, ""
	case rendering.Unavailable || rendering.Refusal != nil:
		return Rendering{}, nil, fmt.Sprintf("it stays, because the stored copy of version %s cannot be used", good.Version)
	}
	return rendering, nil, ""
}

// goBack keeps the slot, since the Context is still down.
func (p *planner) goBack(next *record.Context, rendering Rendering) {
	asked := next.Trial.GoodAsked
	next.Request, next.Spec = asked.Request, asked.Spec
	next.Revision, next.Manages, next.ReadyVersion = *next.Good, rendering.Manages, next.Good.Version
	next.Objects, _ = inventory.Merge(next.Objects, rendering.Objects)
	next.Trial = &record.Trial{Cause: record.CauseRollback, Grant: next.Trial.Grant, GoodAsked: asked, Waited: record.Stopwatch{}.Started(p.now)}
}

func addFailure(next *record.Context, failure record.Failure) {
	failures := slices.DeleteFunc(next.Failures, func(known record.Failure) bool { return known.Subject == failure.Subject })
	next.Failures = append(failures[max(0, len(failures)-maxFailures+1):], failure)
}

func (p *planner) reconcileToken() string {
	const maxLength = 256 // status echoes it
	token := []rune(p.Context.Annotations[v1alpha1.ReconcileAnnotation])
	return string(token[:min(len(token), maxLength)])
}

// forgetFailures lets a Context try again when its tenant or the admin asks.
func (p *planner) forgetFailures() Action {
	if p.Record == nil {
		return nil
	}
	token := p.reconcileToken()
	asked := token != p.Record.ReconcileToken && token != ""
	void := func(failure record.Failure) bool {
		editedSince := failure.Spec != "" && failure.Spec != p.choice.spec && !p.Orphan
		return asked || editedSince || (p.ClassRecord != nil && failure.RetryToken != p.ClassRecord.RetryToken)
	}
	if !asked && !slices.ContainsFunc(p.Record.Failures, void) {
		return nil
	}
	return p.save(nil, func(next *record.Context) {
		next.Failures = slices.DeleteFunc(next.Failures, void)
		if asked {
			next.ReconcileToken = token
		}
		if trial := next.Trial; trial != nil && trial.Failed && (asked || len(next.Failures) == 0) {
			next.Trial = &record.Trial{Cause: trial.Cause, Edit: trial.Edit, Forced: trial.Forced, GoodAsked: trial.GoodAsked}
		}
	})
}

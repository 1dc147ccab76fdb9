package plan

import (
	"fmt"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// fail ends an attempt: it goes back to the last known good revision where it may, and else stays
// and stalls. placed is true if every pod was admitted and scheduled.
func (p *planner) fail(why string, placed bool) findings {
	why, keepLog := p.keepFailedLog(why)
	if keepLog.acts() {
		return keepLog
	}
	failure, revision := p.blame(placed), p.Record.Revision
	rendering, render, whyNot := p.wayBack()
	if render.acts() {
		return render
	}
	if whyNot != "" {
		failure.Reason = v1alpha1.ReasonProgressDeadlineExceeded
		failure.Message = fmt.Sprintf("version %s failed: %s; %s", revision.Version, why, whyNot)
		return p.save(&action.Event{Warning: true, Reason: action.EventFailed, Message: failure.Message}, func(next *record.Context) {
			releaseSlot(next)
			next.Attempt.State, next.Attempt.Timer, next.Attempt.SoakedBefore = record.Failed, record.Stopwatch{}, 0
			if p.Attempt().InSoak() {
				next.Attempt.State = record.Crashed
			}
			addFailure(next, failure)
		})
	}
	failure.Reason = v1alpha1.ReasonRolledBack
	failure.Message = fmt.Sprintf("version %s was rolled back to %s because %s", revision.Version, p.Record.LastKnownGood.Version, why)
	if revision.Version == p.Record.LastKnownGood.Version {
		failure.Message = "a change of values or patches was rolled back because " + why
	}
	return p.save(&action.Event{Warning: true, Reason: action.EventRolledBack, Message: failure.Message}, func(next *record.Context) {
		addFailure(next, failure)
		p.goBack(next, rendering)
	})
}

// abandonHalted takes back a swap to something that has since been halted, unless it became ready.
func (p *planner) abandonHalted() findings {
	revision, good := p.Record.Revision, p.Record.LastKnownGood
	if !p.Attempt().NotYetReady() || good == nil || p.ClassRecord == nil {
		return findings{}
	}
	var subject string
	switch {
	case revision.Version != good.Version && p.ClassRecord.HaltedWith(revision.Version, revision.Settings):
		subject = revision.Version
	case revision.Settings != good.Settings && p.ClassRecord.Halted(revision.Settings):
		subject = revision.Settings
	default:
		return findings{}
	}
	rendering, render, whyNot := p.wayBack()
	if render.acts() || whyNot != "" {
		return render
	}
	message := fmt.Sprintf("Going back to version %s, because the class has halted %s", good.Version, p.ClassRecord.Describe(subject))
	return p.save(&action.Event{Warning: true, Reason: action.EventRolledBack, Message: message}, func(next *record.Context) { p.goBack(next, rendering) })
}

// wayBack gives the rendering of the last known good revision, or the action that gets it, or why
// there is no going back.
func (p *planner) wayBack() (_ action.Rendering, render findings, whyNot string) {
	good := p.Record.LastKnownGood
	if good == nil || good.Equal(p.Record.Revision) {
		return action.Rendering{}, findings{}, "there is no earlier revision to go back to"
	}
	if p.Class != nil && good.Version != p.Record.Revision.Version {
		if allowed, err := channel.ParseAllowed(p.Class.Spec.AllowedVersions); err == nil && !allowed.Contains(good.Version) {
			return action.Rendering{}, findings{}, fmt.Sprintf("it stays, because the class no longer allows version %s", good.Version)
		}
	}
	// A version that never started has changed nothing that would stand in the way.
	started := p.mayHaveStarted() || p.Record.ReadyVersion == p.Record.Revision.Version
	if p.ClassRecord != nil && started && channel.Compare(good.Version, p.Record.Revision.Version) < 0 {
		if obstacle := version.PathObstacle(p.ClassRecord.Catalog, p.Record.Revision.Version, good.Version); obstacle != nil {
			return action.Rendering{}, findings{}, "it stays, because " + obstacle.Message
		}
	}
	rendering, rendered := p.Facts.Rendered[good.ID()]
	switch {
	case !rendered:
		return action.Rendering{}, do(action.Render{Revision: *good}), ""
	case rendering.Unavailable || rendering.Obstacle != nil:
		return action.Rendering{}, findings{}, fmt.Sprintf("it stays, because the stored copy of version %s cannot be used", good.Version)
	}
	return rendering, findings{}, ""
}

// goBack keeps the slot, since the Context is still down.
func (p *planner) goBack(next *record.Context, rendering action.Rendering) {
	asked, good := next.Attempt.GoodAsked, *next.LastKnownGood
	next.Request, next.Spec = asked.Request, asked.Spec
	if setRevision(next, good, rendering); next.ReadyVersion != "" {
		next.ReadyVersion = good.Version
	}
	next.Objects, _ = inventory.Merge(next.Objects, rendering.Objects)
	next.Attempt = &record.Attempt{Cause: record.CauseRollback, Slot: next.Attempt.Slot, GoodAsked: asked, Timer: record.Stopwatch{}.Started(p.Now)}
	holdAttempt(next)
}

package contexts

import (
	"sync/atomic"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// contextMemory paces what would otherwise be tried in a loop.
type contextMemory struct {
	// refusals paces new tries of what the API server refused. An edit or a change of the obstacle
	// brings one at once.
	refusals        timing.Retry
	asked           asked
	obstacleChanged atomic.Bool
	obstacleWatch   singleObjectWatch

	// podless is kept only while a swap is under way.
	podless podless
	// unsaved is set while the record lacks what came of the first apply.
	unsaved *unsavedRecord

	repairs repair.History
	// scaleUps counts how often somebody has scaled up a workload that must be at zero, the last
	// time at lastScaleUp. scaleDown paces Stagger's answers.
	scaleUps    int
	lastScaleUp time.Time
	scaleDown   timing.Retry

	// hadRefusedWindow is what the status of the window objects was last told.
	hadRefusedWindow bool
	// maySayPaused is true after a write of Paused=True that has failed, and may have arrived all the same.
	maySayPaused bool
	// putOffSince is when a status was first left unwritten.
	putOffSince time.Time
	// patient is true if the last pass has put off a slow action, which the next one then waits for.
	patient bool
	// failingSince is when the passes began to end in errors.
	failingSince time.Time
	// orphanStatus stands in for the status of a Context that is gone.
	orphanStatus *v1alpha1.ContextStatus

	// idle is how long the controller has had nothing to do, and wokenAt when a wake-up under way began.
	idle    sleep.Timer
	wokenAt time.Time

	// queuedToStart is true if the last pass left the Context waiting for its turn to start.
	queuedToStart bool
	// hadObjectWindows lets the reconciler of markers hear that the last one has gone.
	hadObjectWindows bool
}

// asked is what people change when they want another try.
type asked struct {
	generation, classGeneration int64
	token                       string
}

const (
	// Somebody who scales up by hand once or twice is not yet in conflict with Stagger.
	scaleUpsTolerated                            = 2
	firstConflictBackoff, longestConflictBackoff = 5 * time.Second, 5 * time.Minute
	conflictForgottenAfter                       = 2 * longestConflictBackoff
)

// shouldRetry reports whether refused objects get another try in this pass, and whether somebody has
// asked for that. An edit also gives delayed repairs a fresh start, since it may be the ignore rule
// that status asked for.
func (m *contextMemory) shouldRetry(
	context *v1alpha1.Context, class *v1alpha1.ControllerClass, now time.Time,
) (retry, byHand bool) {
	current := asked{generation: context.Generation, token: context.Annotations[v1alpha1.ReconcileAnnotation]}
	if class != nil {
		current.classGeneration = class.Generation
		current.token += "/" + class.Annotations[v1alpha1.RetryAnnotation]
	}
	edited := m.asked != asked{} && m.asked != current
	byHand = edited && m.asked.token != current.token
	m.asked = current
	if edited {
		m.repairs = repair.History{}
	}
	return m.obstacleChanged.Swap(false) || edited || m.refusals.IsDue(now), byHand
}

// settle notes how a pass ended, and gives the time of the next try of anything refused.
func (m *contextMemory) settle(next plan.Plan, retried bool, now time.Time) time.Time {
	if next.Status.Phase != v1alpha1.PhaseProgressing {
		m.podless = nil
	}
	if !next.NeedsNoPods {
		m.scaleUps, m.scaleDown = 0, timing.Retry{}
	}
	switch {
	case !next.Refused:
		m.refusals = timing.Retry{}
	case retried || m.refusals.Due.IsZero():
		m.refusals.Next(now, queue.Refusals)
	}
	return m.refusals.Due
}

func (m *contextMemory) noteScaleUp(now time.Time) {
	if now.Sub(m.lastScaleUp) > conflictForgottenAfter {
		m.scaleUps, m.scaleDown = 0, timing.Retry{}
	}
	m.scaleUps, m.lastScaleUp = m.scaleUps+1, now
	if m.scaleUps >= scaleUpsTolerated {
		m.scaleDown.Next(now, timing.Backoff{First: firstConflictBackoff, Longest: longestConflictBackoff})
	}
}

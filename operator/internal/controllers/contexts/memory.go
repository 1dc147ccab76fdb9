package contexts

import (
	"sync/atomic"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
)

// contextMemory paces what would otherwise be tried in a loop.
type contextMemory struct {
	// refusals paces new tries of what the API server refused. An edit or a change of the obstacle
	// brings one at once.
	refusals        queue.Backoff
	asked           asked
	obstacleChanged atomic.Bool
	obstacleWatch   singleObjectWatch

	repairs queue.RepairLimiter
	// fights counts how often somebody has scaled the stopped controller up, the last time at lastFight.
	fights    int
	lastFight time.Time
	scaleDown queue.Backoff

	// hadRefusedWindow is what the status of the window objects was last told.
	hadRefusedWindow bool
	// putOffSince is when a status was first left unwritten.
	putOffSince time.Time
	// failingSince is when the passes began to end in errors.
	failingSince time.Time
	// orphanStatus stands in for the status of a Context that is gone.
	orphanStatus v1alpha1.ContextStatus

	// startAt is the Context's place in the line of starts.
	startAt time.Time
	// hadObjectWindows lets the reconciler of markers hear that the last one has gone.
	hadObjectWindows bool
}

// asked is what people change when they want another try.
type asked struct {
	generation, classGeneration int64
	token                       string
}

const (
	// Somebody who scales up by hand once or twice is not yet a fight.
	fightsTolerated                              = 2
	firstConflictBackoff, longestConflictBackoff = 5 * time.Second, 5 * time.Minute
	fightForgottenAfter                          = 2 * longestConflictBackoff
)

func (m *contextMemory) shouldRetry(context *v1alpha1.Context, class *v1alpha1.ControllerClass, now time.Time) bool {
	current := asked{generation: context.Generation, token: context.Annotations[v1alpha1.ReconcileAnnotation]}
	if class != nil {
		current.classGeneration = class.Generation
		current.token += "/" + class.Annotations[v1alpha1.RetryAnnotation]
	}
	edited := m.asked != asked{} && m.asked != current
	m.asked = current
	return m.obstacleChanged.Swap(false) || edited || m.refusals.IsDue(now)
}

// settle notes how a pass ended, and gives the time of the next try of anything refused.
func (m *contextMemory) settle(next plan.Plan, retried bool, now time.Time) time.Time {
	if !next.Stopped {
		m.fights, m.scaleDown = 0, queue.Backoff{}
	}
	if next.Stopped || next.Status.Phase == v1alpha1.PhaseRunning {
		m.startAt = time.Time{}
	}
	switch {
	case !next.Refused:
		m.refusals = queue.Backoff{}
	case retried || m.refusals.Due.IsZero():
		m.refusals.Next(now, queue.FirstRetry, queue.SlowestRetry)
	}
	return m.refusals.Due
}

func (m *contextMemory) noteFight(now time.Time) {
	if now.Sub(m.lastFight) > fightForgottenAfter {
		m.fights, m.scaleDown = 0, queue.Backoff{}
	}
	if m.fights, m.lastFight = m.fights+1, now; m.fights >= fightsTolerated {
		m.scaleDown.Next(now, firstConflictBackoff, longestConflictBackoff)
	}
}

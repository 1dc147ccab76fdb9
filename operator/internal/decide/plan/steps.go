package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
)

// step looks at one concern. It changes nothing, and gets what the steps before it have found.
type step struct {
	name  string
	run   func(p *planner, earlier findings) findings
	modes []situation.Mode
	flags flags
}

type flags int

const (
	// recorded is for a step that has nothing to do until the Context has a record.
	recorded flags = 1 << iota
	// deferrable is for a step that the present revision can do without. If its action is slow or
	// fails, the pass goes on with the others.
	deferrable
)

// These keep the rows of the table short.
const (
	running, rebuilding, draining = situation.Running, situation.Rebuilding, situation.Draining
	asleep, unadopted, stopped    = situation.Asleep, situation.Unadopted, situation.Stopped
	removing, suspended           = situation.Removing, situation.Suspended
	stoppedSuspended              = situation.StoppedSuspended
)

var (
	always = only(running, rebuilding, draining, asleep, unadopted, stopped, removing, suspended, stoppedSuspended)
	// applying are the modes in which Stagger keeps the objects as the record has them, and awake those
	// of them that have pods.
	applying = only(running, rebuilding, draining, asleep)
	awake    = only(running, rebuilding, draining)
)

func only(modes ...situation.Mode) []situation.Mode { return modes }

func except(modes ...situation.Mode) []situation.Mode {
	return slices.DeleteFunc(slices.Clone(always), func(mode situation.Mode) bool {
		return slices.Contains(modes, mode)
	})
}

// steps are asked in order, and the first action wins. Scaling down comes first and needs no more than
// the record, so that no fault further on can keep a controller from stopping. The architecture page
// shows this table, and a test keeps the two alike.
var steps = []step{
	{"scaleToZero", (*planner).scaleToZero, only(asleep, stopped, removing, stoppedSuspended), 0},
	{"addFinalizer", (*planner).addFinalizer, except(draining, removing, suspended, stoppedSuspended), 0},
	{"rebuildRecord", (*planner).rebuildRecord, always, 0},
	{"completeRecord", (*planner).completeRecord, always, recorded},
	{"unblockDeletions", (*planner).unblockDeletions, always, deferrable},
	{"pauseAutoscalers", (*planner).pauseAutoscalers, except(suspended), recorded},
	{"adoptNamespace", (*planner).adoptNamespace, only(unadopted), 0},
	{"markNamespace", (*planner).markNamespace, except(unadopted, removing, suspended, stoppedSuspended), deferrable},
	{"identifyRevision", (*planner).identifyRevision, except(removing), recorded | deferrable},
	{"forgetOutcomes", (*planner).forgetOutcomes, always, recorded},
	{"interruptAttempt", (*planner).interruptAttempt, except(applying...), recorded},
	{"abandonAttempt", (*planner).abandonAttempt, applying, recorded},
	{"followAttempt", (*planner).followAttempt, awake, recorded},
	{"stopCureTimer", (*planner).stopCureTimer, except(awake...), recorded},
	{"settleBlame", (*planner).settleBlame, awake, recorded},
	{"removeProbe", (*planner).removeProbe, except(suspended, stoppedSuspended), recorded | deferrable},
	{"drain", (*planner).drain, only(draining, asleep, unadopted, stopped), 0},
	{"takeChange", (*planner).takeChange, except(removing), deferrable},
	{"wakeUp", (*planner).wakeUp, only(asleep), recorded},
	{"noteWakeUp", (*planner).noteWakeUp, only(unadopted, stopped, suspended, stoppedSuspended), recorded},
	{"fallAsleep", (*planner).fallAsleep, only(running, rebuilding), recorded},
	{"freeLeases", (*planner).freeLeases, only(running, rebuilding, draining, asleep, stopped), recorded},
	{"confirmStop", (*planner).confirmStop, only(stopped, stoppedSuspended), 0},
	{"confirmSleep", (*planner).confirmSleep, only(asleep, suspended), recorded},
	{"remove", (*planner).remove, only(removing), recorded},
	{"copySecrets", (*planner).copySecrets, applying, recorded},
	{"converge", (*planner).converge, applying, recorded},
	{"syncRecord", (*planner).syncRecord, always, recorded},
	{
		"explainMissingPods",
		(*planner).explainMissingPods,
		only(running, rebuilding, draining, suspended),
		recorded | deferrable,
	},
	{"readProxyLog", (*planner).readProxyLog, only(running, draining, suspended), recorded | deferrable},
	{"protectFromArgoCD", (*planner).protectFromArgoCD, only(running, asleep, stopped), recorded | deferrable},
	{"checkOverdue", (*planner).checkOverdue, only(running, rebuilding), recorded},
}

// ask gives what a step finds, which is nothing where it does not apply.
func (p *planner) ask(s step, earlier findings) findings {
	if !slices.Contains(s.modes, p.Mode) || (s.flags&recorded != 0 && p.Record == nil) {
		return findings{}
	}
	switch why := p.Facts.Deferred[s.name]; {
	case why == nil:
		return s.run(p, earlier)
	case why.Waits:
		return findings{pending: why}
	default:
		return findings{activity: why}
	}
}

package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/decide/sleep"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// sleepInput has no objects until they have been read.
func (p *planner) sleepInput() sleep.Input {
	in := sleep.Input{Rule: p.SleepRule, Context: p.Context, RunUntil: p.Gate.RunUntil, Now: p.Now}
	if p.Facts.Managed != nil {
		in.Snapshot = *p.Facts.Managed
	}
	return in
}

func staysAwake(reason, message string) findings {
	return findings{awake: conditions.Waiting(reason, message)}
}

// fallAsleep records the sleep of a controller that has been idle for long enough. The scale-down
// follows from the record.
func (p *planner) fallAsleep(findings) findings {
	if !p.SleepRule.Enabled() {
		return findings{}
	}
	if obstacle := p.sleepObstacle(); obstacle != nil {
		return findings{awake: obstacle}
	}
	isNew, in := p.neverStarted(), p.sleepInput()
	// The watch is kept whatever else keeps the controller awake, or it would be started again and again.
	switch managed := p.Facts.Managed; {
	case managed == nil:
		return p.readManaged()
	case managed.Loading:
		published := cmp.Or(p.Context.Status.Sleep, &v1alpha1.SleepStatus{})
		return findings{
			wake:           p.Now.Add(checks.LoadingRecheck),
			mayStartAsleep: isNew,
			lastChanged:    published.LastChanged,
		}
	case in.Unwatchable() != "":
		return staysAwake(v1alpha1.ReasonCannotWatch, "a change could go unnoticed, because "+in.Unwatchable())
	}
	if why, until := in.Requested(); why != "" {
		return staysAwake(v1alpha1.ReasonAwake, why).and(wakeAt(until))
	}
	if isNew && len(in.Objects) == 0 && in.AskedToWake(&record.Sleep{}) == nil {
		return p.beginSleep(in)
	}
	if why := cmp.Or(in.Busy(), p.unfinishedWork()); why != "" {
		return staysAwake(v1alpha1.ReasonAwake, why)
	}
	if wait := p.keepWorkingPods(); wait.holds() {
		return staysAwake(v1alpha1.ReasonAwake, wait.pending.Message).and(wakeAt(wait.wake))
	}
	timer, patience := in.Continue(p.Idle, p.restartCounts(), p.Record.LastWakeUp), in.Patience(p.Record.LastWakeUp)
	if due := timer.Since.Add(patience); p.Now.Before(due) {
		return p.stillIdle(in, patience).and(findings{idle: timer, wake: due})
	}
	return p.beginSleep(in).and(findings{idle: timer})
}

// sleepObstacle says why the controller can never sleep as the class and the package are.
func (p *planner) sleepObstacle() *conditions.Obstacle {
	switch manages := situation.Manages(p.Class, p.Record); {
	case p.Record.Rebuilding():
		return conditions.Waiting(v1alpha1.ReasonAwake, "its record was lost, and is being rebuilt")
	case p.Record.ServedWebhook != "":
		return conditions.Stall(v1alpha1.ReasonSleepRefused, policy.WebhookForbidsSleep(p.Record.ServedWebhook))
	case len(manages) == 0:
		return conditions.Waiting(v1alpha1.ReasonCannotWatch, "nothing could wake it, because neither the class nor "+
			"the package lists the kinds that it manages; set spec.manages")
	}
	return nil
}

// neverStarted is true for a new Context until its first workload exists or it is woken.
func (p *planner) neverStarted() bool {
	return p.Record.ReadyVersion == "" && p.Record.LastWakeUp == nil && len(p.Pods) == 0 && !p.hasHadWorkload()
}

// unfinishedWork says what the controller must run for, apart from its objects.
func (p *planner) unfinishedWork() string {
	switch attempt := p.Attempt(); {
	case attempt.HasFailed():
		return fmt.Sprintf("version %s has failed", p.Record.Revision.Version)
	case attempt != nil:
		return fmt.Sprintf("version %s has yet to become ready and finish its soak", p.Record.Revision.Version)
	case p.Record.Outcomes.AwaitCheck():
		return "it must show whether its rollback has cured what a check found"
	case p.Record.Probe != nil:
		return "it may have to clear the finalizers of a probe"
	case !p.Health().Ready || !p.eachWorkloadHas(func(pod inventory.Pod) bool { return pod.Ready }):
		return "its pod is not ready, and only time with a ready pod counts as idle"
	}
	return ""
}

func (p *planner) stillIdle(in sleep.Input, patience time.Duration) findings {
	name, _ := in.LastEdited()
	// A new leader has seen no change, and has no reason to write that.
	if published := p.Context.Status.Sleep; name == "" && published != nil && len(in.Objects) > 0 {
		name = published.LastChanged
	}
	message := fmt.Sprintf("it sleeps once nothing has changed for %s", patience)
	if name != "" {
		message += "; the last to change was " + name
	}
	return staysAwake(v1alpha1.ReasonIdle, message).and(findings{lastChanged: name})
}

func (p *planner) beginSleep(in sleep.Input) findings {
	if render, ready := p.renderCurrent("falling asleep"); !ready {
		return findings{action: render.action, wake: render.wake}
	}
	rendering := p.Facts.Rendered[p.Record.Revision.ID()]
	return p.save(nil, func(next *record.Context) {
		// A migrated record may not say what the revision serves.
		next.ServedWebhook = rendering.ServedWebhook
		if next.ServedWebhook != "" {
			return
		}
		next.Sleep, next.Stop = in.Begin(rendering.Requests), nil
		holdAttempt(next)
	})
}

// holdAttempt keeps a sleeper's attempt for its next start. Until then no deadline runs, and it needs no slot.
func holdAttempt(next *record.Context) {
	if next.Sleep != nil && next.Attempt != nil {
		releaseSlot(next)
		next.Attempt.Timer = record.Stopwatch{}
	}
}

// confirmSleep waits until the caches show no pod. Unlike a pause, a sleep promises nothing that
// would be worth a live read.
func (p *planner) confirmSleep(findings) findings {
	writes := p.Mode == situation.Asleep
	switch {
	case p.Record.Sleep == nil:
		return findings{}
	case p.WasStopped() && writes:
		return p.save(nil, func(next *record.Context) { next.Stop = nil })
	case !p.allAtZero():
		return findings{}
	}
	found, gone := p.clearPods(p.CachedPods(), p.Workloads, v1alpha1.ReasonFallingAsleep)
	if found.acts() && writes {
		return found
	}
	return findings{podsGone: gone}
}

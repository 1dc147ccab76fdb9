package shared

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// This file begins and ends the trial of a change of the shared objects, and follows its Jobs.

// changeOnTrial gives what a failure of next would halt. It gives nothing for a class's first version, and for
// going back, since there would be nothing better to go to.
func (p *planner) changeOnTrial(next record.Subjects) (_ record.Change, tried bool) {
	state := p.State
	switch {
	case state.Trial != nil && state.Trial.Of == next:
		return state.Trial.Change, true
	case state.Good.Version == "" || next == state.From && state.Trial == nil:
		return record.Change{}, false
	}
	for _, before := range []record.Subjects{state.Good, state.From} {
		switch order := channel.Compare(next.Version, before.Version); {
		case order > 0:
			return record.Change{Kind: record.ChangeVersion, ID: next.Version}, true
		case (order == 0 || next != state.Good) && next.Settings != before.Settings && before.Settings != "" &&
			!p.Record.Halted(before.Settings):
			return record.Change{Kind: record.ChangeSettings, ID: next.Settings}, true
		}
	}
	return record.Change{}, false
}

// beginTrial saves what is to be followed before the plan's first write, so that no crash can skip it.
func (p *planner) beginTrial(plan plan, next record.Subjects) Action {
	change, tried := p.changeOnTrial(next)
	if !tried {
		return nil
	}
	state := p.State
	trial := *cmp.Or(state.Trial, &record.Trial{})
	if trial.Of != next {
		earlier := trial
		trial = record.Trial{Of: next, Change: change, Awaits: "the shared objects to be applied"}
		// What an unfinished trial has left in place is no more proved than it was.
		changes := len(plan.writes)+len(plan.followed)+len(p.staleWorkloads(plan))+len(p.dropped(plan)) > 0 ||
			earlier.Awaits != ""
		if !changes {
			return nil
		}
		var action Action
		trial.Webhooks, state.Untested, action = p.findTests(plan, earlier.Webhooks)
		if action != nil {
			return action
		}
		state.UnfinishedJobs = p.withUnfinished(state.UnfinishedJobs, earlier.Jobs, plan.followed)
	}
	for _, job := range plan.followed {
		if !slices.Contains(trial.Jobs, job) {
			trial.Jobs = append(slices.Clip(trial.Jobs), job)
		}
	}
	if len(trial.Jobs)+len(trial.Webhooks) > 0 {
		state.Trial = &trial
	}
	switch {
	case !reflect.DeepEqual(state.Trial, p.State.Trial):
		return Save{state}
	case !slices.Equal(state.Untested, p.State.Untested):
		return SetState{state}
	}
	return nil
}

// withoutOtherTrial ends the trial of anything but what is in place. Its requests are kept for the next,
// which may begin before the webhooks work again.
func (p *planner) withoutOtherTrial(state record.Shared) record.Shared {
	trial := state.Trial
	if trial == nil || trial.Of == state.From {
		return state
	}
	state.Trial, state.UnfinishedJobs = nil, p.withUnfinished(state.UnfinishedJobs, trial.Jobs, nil)
	if len(trial.Webhooks) > 0 {
		state.Trial = &record.Trial{Webhooks: trial.Webhooks}
	}
	return state
}

// withUnfinished adds the Jobs of a trial that is given up. It leaves out one that has just succeeded, and one that
// the next trial follows, which would otherwise lose its finalizer and could run twice.
func (p *planner) withUnfinished(contents []string, jobs, followed []record.TrialJob) []string {
	for _, job := range jobs {
		live := p.Live[job.Key()]
		inPlace := live != nil && live.Content == job.Content && !live.Job.Failed()
		if !inPlace || (!live.Job.Succeeded() && !slices.Contains(followed, job)) {
			contents = withJob(contents, job.Content)
		}
	}
	return contents
}

// followTrial moves the trial of what is in place on. With an action, the rest of its result is void.
func (p *planner) followTrial(state record.Shared, memory Memory) (record.Shared, Memory, Action) {
	memory.TestAt = time.Time{}
	if !state.OnTrial() || state.Trial.Failure != "" {
		memory.Outages = Outages{}
		return state, memory, nil
	}
	state.Trial = new(*state.Trial)
	trial := state.Trial
	trial.Awaits = ""
	if action := p.followJobs(&state); action != nil {
		return state, memory, action
	}
	if trial.Failure == "" {
		if action := p.followWebhooks(&state, &memory); action != nil {
			return state, memory, action
		}
	}
	switch {
	case trial.Failure != "":
		// A retry only clears the failure, and no Context may slip through before the next test.
		trial.Awaits, trial.PassedAt, memory.TestAt = "the shared objects to be tried again", time.Time{}, time.Time{}
	case trial.Awaits == "" && len(trial.Webhooks) == 0:
		state.Trial = nil
	}
	return state, memory, nil
}

// followJobs takes each Job that has succeeded out of the trial, which it may change.
func (p *planner) followJobs(state *record.Shared) Action {
	trial := state.Trial
	var open []record.TrialJob
	for _, job := range trial.Jobs {
		live, known := p.Live[job.Key()]
		var failure string
		switch {
		case slices.Contains(state.UnfinishedJobs, job.Content) || !slices.Contains(state.Jobs, job.Content):
			trial.Awaits = cmp.Or(trial.Awaits, fmt.Sprintf("the shared %s to be started", job.Ref))
		case !known:
			return Lookup{[]inventory.Ref{job.Ref}}
		case live != nil && live.Job.Succeeded():
			continue
		case live != nil && live.Job.Failed():
			failure = "failed: " + live.Job.Failure
		case live == nil || live.Terminating:
			failure = "was deleted before it finished"
		default:
			trial.Awaits = cmp.Or(trial.Awaits, fmt.Sprintf(
				"the shared %s to finish; to give it up and halt, run kubectl delete job -n %s %s",
				job.Ref, job.Namespace, job.Name))
		}
		if failure != "" {
			trial.Failure = cmp.Or(trial.Failure, fmt.Sprintf("its shared %s %s", job.Ref, failure))
			state.UnfinishedJobs = withJob(state.UnfinishedJobs, job.Content)
		}
		open = append(open, job)
	}
	trial.Jobs = open
	return nil
}

// planJob reports whether a Job needs no write. On trial, one that never succeeded runs again.
func (p *planner) planJob(plan *plan, write *Write) (hasRun bool) {
	job, live := record.TrialJob{Ref: write.Entry.Ref, Content: contentOf(write.Manifest)}, write.Live
	hasRun = p.hasRun(*write, plan.from.Version)
	if !plan.followsJobs || inventory.Index(plan.wanted[:len(plan.from.Objects)], job.Key()) < 0 {
		return hasRun
	}
	inPlace := live != nil && live.Owner == p.owner() && live.Content == job.Content
	switch {
	case slices.Contains(p.State.UnfinishedJobs, job.Content):
		hasRun = inPlace && !live.Job.Failed() && (live.Job.Succeeded() || !live.Terminating)
		write.Repair, write.Replace = false, inPlace
	case inPlace && p.State.Lost && slices.Contains(live.Finalizers, v1alpha1.JobFinalizer):
		// Only the finalizer still shows that its outcome was awaited.
	case hasRun && !slices.Contains(cmp.Or(p.State.Trial, &record.Trial{}).Jobs, job):
		return true
	}
	plan.followed = append(plan.followed, job)
	// The finalizer is no part of the content, or every Job would run again after an upgrade of the operator.
	write.Manifest = write.Manifest.DeepCopy()
	write.Manifest.SetFinalizers(append(write.Manifest.GetFinalizers(), v1alpha1.JobFinalizer))
	return hasRun
}

// siblingsJob keeps a change from a class until a Job that another class of the package runs for both has succeeded.
func (p *planner) siblingsJob(plan plan) *conditions.Obstacle {
	for _, name := range p.siblings() {
		other := p.OtherClasses[name].Record.Shared
		for _, content := range plan.jobs {
			unfinished := other.FollowsJob(content) || slices.Contains(other.UnfinishedJobs, content)
			if plan.followsJobs && unfinished && !slices.Contains(p.State.Jobs, content) {
				return &conditions.Obstacle{Reason: v1alpha1.ReasonConflict, Message: fmt.Sprintf(
					"class %s has started a shared Job of this package that has not succeeded yet; see %s",
					name, command.Status(name))}
			}
		}
	}
	return nil
}

// heldJobs gives the class's Jobs that still have Stagger's finalizer.
func (p *planner) heldJobs(state record.Shared) (held []*inventory.Live) {
	for _, object := range state.Objects {
		live := p.Live[object.Key()]
		if live != nil && live.Owner == p.owner() && slices.Contains(live.Finalizers, v1alpha1.JobFinalizer) {
			held = append(held, live)
		}
	}
	return held
}

// withSucceededJobs also covers a Job that has outlived its trial, or whose creation was never recorded.
func (p *planner) withSucceededJobs(state record.Shared) record.Shared {
	for _, live := range p.heldJobs(state) {
		if live.Job.Succeeded() && !hasSucceeded(state, live.Content) {
			state.Jobs = withJob(state.Jobs, live.Content)
			state.UnfinishedJobs = withoutJob(state.UnfinishedJobs, live.Content)
		}
	}
	return state
}

func hasSucceeded(state record.Shared, content string) bool {
	return slices.Contains(state.Jobs, content) && !slices.Contains(state.UnfinishedJobs, content)
}

// releaseJobs lets a Job go once it has ended and the saved record knows how. One that deletes itself
// would otherwise leave no trace of its success, and run again.
func (p *planner) releaseJobs(state record.Shared) Action {
	for _, live := range p.heldJobs(state) {
		running := live.Job == nil && !live.Terminating
		unsaved := live.Job.Succeeded() && !hasSucceeded(p.Record.Shared, live.Content)
		followed := state.FollowsJob(live.Content) || p.Record.Shared.FollowsJob(live.Content)
		if !running && !unsaved && !followed && !p.Facts.Unreleased[live.Key()] {
			return ReleaseJob{live}
		}
	}
	return nil
}

// failedJob describes one that no trial has followed, such as a first version's, or gives "".
func (p *planner) failedJob(state record.Shared) string {
	for _, object := range state.Objects {
		live := p.Live[object.Key()]
		if live != nil && live.Job.Failed() && !object.Prune && slices.Contains(state.Jobs, live.Content) &&
			!slices.Contains(state.UnfinishedJobs, live.Content) {
			return fmt.Sprintf("the shared %s failed: %s. Release a version that changes the Job, "+
				"or do its work yourself and run kubectl delete job -n %s %s",
				object.Ref, live.Job.Failure, object.Namespace, object.Name)
		}
	}
	return ""
}

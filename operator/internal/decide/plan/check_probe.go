package plan

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

const probeEnding = "the objects of its last run are being deleted"

// checkProbe runs the probe once for an attempt. The soak lasts until its objects have gone again.
func (p *planner) checkProbe(soak checks.Soak) (checks.Results, findings) {
	switch ended := p.Attempt().Probe; {
	case policy.Checks(p.Class).Probe == nil:
		return nil, findings{}
	case ended == nil:
		result, found := p.probeAttempt(soak.Since, policy.ProbeTimeout(p.Class))
		return checks.Results{result}, found
	case p.Record.Probe != nil && ended.State != v1alpha1.CheckFailed:
		return checks.Results{checks.ProbeWaits(probeEnding)}, findings{}
	default:
		return checks.Results{checks.ProbeEnded(*ended)}, findings{}
	}
}

// probeAttempt keeps a result that is final in the attempt.
func (p *planner) probeAttempt(since time.Time, timeout time.Duration) (checks.Result, findings) {
	result, ended, found := p.runProbe(since, timeout)
	if ended {
		return result, p.save(nil, func(next *record.Context) { next.Attempt.Probe = &result.CheckStatus })
	}
	return result, found
}

// probeCured runs the probe on the revision that is back. If that fails too, the fault is not the change's.
func (p *planner) probeCured(cure record.Cure) (v1alpha1.CheckState, findings) {
	switch {
	case !cure.Probe:
		return "", findings{}
	case policy.Checks(p.Class).Probe == nil:
		return v1alpha1.CheckFailed, findings{}
	}
	result, ended, found := p.runProbe(cure.Timer.Since, policy.ProbeTimeout(p.Class))
	if ended && result.State != v1alpha1.CheckPassing {
		return v1alpha1.CheckFailed, found
	}
	return result.State, found.and(wakeAt(result.Wake))
}

// runProbe takes a run on the record's revision a step on. The run is saved before its objects are
// created, so that they are removed after a crash too.
func (p *planner) runProbe(since time.Time, timeout time.Duration) (_ checks.Result, ended bool, _ findings) {
	run, id := p.Record.Probe, inventory.Hash([]any{p.Record.Revision.ID(), policy.Checks(p.Class).Probe.Objects})
	switch {
	case p.Deleting:
		return checks.ProbeWaits("it does not run while the Context is being deleted"), false, findings{}
	case run == nil:
		name := policy.NewProbeName(p.Class.Name, p.Context.Namespace, p.Now)
		return checks.Result{}, false, p.save(nil, func(next *record.Context) {
			next.Probe = &record.Probe{Name: name, Kinds: p.probeKinds(), For: id}
		})
	case run.For != id || !run.Deleted.IsZero():
		return checks.ProbeWaits(probeEnding), false, findings{}
	case p.Facts.Probe == nil:
		objects := policy.ProbeObjects(p.Class, p.placeholders(), run.Name)
		return checks.Result{}, false, do(action.RunProbe{Objects: objects, Create: run.Created.IsZero()})
	case run.Created.IsZero() && p.Facts.Probe.Problem == "":
		return checks.Result{}, false, p.save(nil, func(next *record.Context) {
			next.Probe.Created, next.Probe.Contents = p.Now.UTC(), p.Facts.Probe.Contents()
		})
	}
	// It is remembered, or a tenant could put the object right again just before the timeout.
	if disturbed := p.Facts.Probe.Disturbed(run.Contents); disturbed != "" && run.Disturbed == "" {
		return checks.Result{}, false, p.save(nil, func(next *record.Context) { next.Probe.Disturbed = disturbed })
	}
	// The objects of a run that began before the pod was ready get their whole time.
	result, ended := checks.Probe(*p.Facts.Probe, run.Disturbed, timing.Latest(since, run.Created), timeout, p.Now)
	return result, ended, findings{probing: true}
}

func (p *planner) probeKinds() (kinds []metav1.TypeMeta) {
	for _, kind := range policy.ProbeKinds(p.Class) {
		meta := metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
		if !slices.Contains(kinds, meta) {
			kinds = append(kinds, meta)
		}
	}
	return kinds
}

// awaitProbe gives a running controller a moment to clear a probe's finalizers, even where a deletion
// waits for no other.
func (p *planner) awaitProbe() findings {
	const patience = 30 * time.Second
	run := p.Record.Probe
	if run == nil || p.Mode != situation.Draining || p.NamespaceEnding() || !p.Now.Before(run.Deleted.Add(patience)) {
		return findings{}
	}
	return findings{draining: "deleting the objects of a probe", wake: run.Deleted.Add(patience)}
}

// removeProbe deletes the objects of a run that no step has a use for any more. It waits for their
// finalizers no longer than the progress deadline, since nobody may ever clear those.
func (p *planner) removeProbe(earlier findings) findings {
	run := p.Record.Probe
	if run == nil || earlier.probing {
		return findings{}
	}
	if run.Deleted.IsZero() {
		return p.save(nil, func(next *record.Context) { next.Probe.Deleted = p.Now.UTC() })
	}
	limit := policy.Deadline(p.Class)
	last := p.Mode == situation.Removing || !p.Now.Before(run.Deleted.Add(limit))
	switch left := p.Facts.ProbeLeft; {
	case left == nil:
		return do(action.RemoveProbe{Run: *run, Last: last})
	case len(*left) > 0 && !last:
		return wakeAt(checks.NextPoll(run.Deleted, p.Now))
	}
	return p.save(nil, func(next *record.Context) {
		next.Probe = nil
		if left := *p.Facts.ProbeLeft; len(left) > 0 && next.Attempt != nil && next.Attempt.Probe != nil &&
			p.Mode == situation.Running {
			next.Attempt.Probe = &v1alpha1.CheckStatus{
				Name: checks.ProbeName, State: v1alpha1.CheckInconclusive,
				Message: fmt.Sprintf("these were still there %s after their deletion: %s", limit, policy.Some(left)),
			}
		}
	})
}

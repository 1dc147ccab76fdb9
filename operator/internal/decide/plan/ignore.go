package plan

import (
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func (p *planner) ignoreHash() string {
	switch {
	case p.Class == nil:
		return p.Record.Ignore
	case len(p.Class.Spec.Ignore) == 0:
		return ""
	}
	return inventory.Hash(p.Class.Spec.Ignore)
}

// changeIgnoreRules has every object applied again when the class's ignore rules have changed. If
// that takes a pod template back from another manager it is a swap, and waits for its turn like one.
func (p *planner) changeIgnoreRules(findings) findings {
	if p.Record == nil || p.Record.Rebuilding() || p.Record.Ignore == p.ignoreHash() || p.Stopped() || p.Removing() || p.HandsOff() || p.unadoptedNamespace() != nil {
		return findings{}
	}
	restarts := false
	if !p.allAtZero() && !p.Attempt().NotYetReady() && p.ClassRecord != nil {
		if render, ready := p.renderCurrent("a change of the ignore rules"); !ready {
			return render
		}
		for _, w := range p.Workloads {
			changesPods, inspected := p.Facts.Inspected[w.Key()]
			if !inspected && !w.Prune && w.Live != nil {
				return do(action.Inspect{Object: w.Object})
			}
			restarts = restarts || changesPods
		}
	}
	o := situation.Option{Revision: p.Record.Revision, Cause: record.CauseClass}
	var attempt record.Attempt
	var event *action.Event
	if restarts {
		var wait findings
		if attempt.Slot, wait = p.admit(o); wait.pending == nil {
			attempt.Baseline, wait = p.takeBaseline()
		}
		if wait.acts() || wait.pending != nil {
			return wait.and(findings{unreleased: true})
		}
		event = &action.Event{Reason: action.EventSwapping, Message: "Applying the class's changed ignore rules to version " + o.Revision.Version}
	}
	return p.save(event, func(next *record.Context) {
		if restarts {
			p.beginAttempt(next, o, &attempt)
		}
		next.Ignore = p.ignoreHash()
		for i := range next.Objects {
			next.Objects[i].Fingerprint = ""
		}
	})
}

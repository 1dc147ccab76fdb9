package classes

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// decide counts the managed objects only if the decision rests on them, since that costs a watch.
func (p *pass) decide(in rollout.Input) rollout.Decision {
	decision := rollout.Decide(in, p.Clock.Now())
	if !decision.NeedsCensus {
		p.Managed.Release(inventory.Owner{Class: p.class.Name})
		return decision
	}
	in.Census = &checks.Census{}
	if manages := p.managedKinds(); len(manages) > 0 {
		in.Census = p.Managed.Census(p.Leader.Lifetime, p.class.Name, manages)
	}
	return rollout.Decide(in, p.Clock.Now())
}

// managedKinds gives the class's list, or else that of the package which the first Context with one runs.
func (p *pass) managedKinds() []v1alpha1.ManagedKind {
	for _, member := range p.members {
		stored := p.ContextRecords.Load(inventory.Owner{Class: p.class.Name, Namespace: member.Namespace}).Value
		if manages := situation.Manages(p.class, stored); len(manages) > 0 {
			return manages
		}
	}
	return nil
}

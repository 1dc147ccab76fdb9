package plan

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func (p *planner) namespaceEdit() action.MarkNamespace {
	return action.MarkNamespace{Live: p.OwnNamespace, Edit: namespaces.EditFor(p.OwnNamespace, p.Class, p.Namespace)}
}

func (p *planner) mayEditNamespace() bool {
	return !p.Facts.MarkedNamespace && p.OwnNamespace.DeletionTimestamp == nil && p.classIsUsable()
}

// adoptNamespace takes the copy's namespace where an admin offers it, and else says why the copy waits.
func (p *planner) adoptNamespace(findings) findings {
	live := p.OwnNamespace
	switch {
	case p.mayEditNamespace() && p.Class.Spec.Adopt && live.Annotations[v1alpha1.AdoptAnnotation] == p.Class.Name:
		mark := p.namespaceEdit()
		mark.Event = &action.Event{Reason: action.EventAdopted, Message: "Adopted the namespace " + live.Name}
		return do(mark)
	case p.Unadopted.Waits:
		return findings{activity: p.Unadopted}
	}
	return findings{
		stall: p.Unadopted,
		await: &inventory.Ref{APIVersion: "v1", Kind: inventory.Namespace.Kind, Name: live.Name},
	}
}

// markNamespace keeps the labels of the copy's namespace as the class has them.
func (p *planner) markNamespace(findings) findings {
	if !p.HasOwnNamespace() || p.Unadopted != nil {
		return findings{}
	}
	switch mark := p.namespaceEdit(); {
	case !mark.Edit.Empty() && p.mayEditNamespace():
		return do(mark)
	case mark.Edit.Empty() && p.PredatesAdoption():
		return p.save(nil, func(next *record.Context) { next.NamespaceUnchecked = false })
	}
	return findings{}
}

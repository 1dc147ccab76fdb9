package plan

import (
	"fmt"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// hasOwnNamespace is false too once the tenant's namespace is gone, since nothing is left to compare with.
func (p *planner) hasOwnNamespace() bool {
	return p.Class != nil && policy.NamespacePerCopy(p.Class) && p.OwnNamespace != nil && p.Namespace.GetUID() != ""
}

// guardsNamespace is false for plain packages, which have always used whatever namespace they found.
func (p *planner) guardsNamespace() bool { return policy.Format(p.Class) != channel.Plain }

// unadoptedNamespace says why the copy may not use its namespace, which may hold somebody else's keys.
func (p *planner) unadoptedNamespace() *conditions.Obstacle {
	if !p.hasOwnNamespace() || !p.guardsNamespace() || namespaces.BelongsTo(p.OwnNamespace, p.Class.Name, p.Namespace) {
		return nil
	}
	name, why := p.OwnNamespace.Name, "Stagger did not create it for this Context"
	if p.OwnNamespace.Annotations[namespaces.TenantUIDAnnotation] == "" {
		if p.packageCreatedNamespace() {
			return nil
		}
	} else if p.OwnNamespace.Annotations[namespaces.CreatedForAnnotation] == p.Class.Name {
		why = "Stagger created it for an earlier namespace called " + p.Context.Namespace
	}
	return conditions.Stall(v1alpha1.ReasonNamespaceNotAdopted, fmt.Sprintf(
		"the controller's namespace %[1]s may hold somebody else's keys, because %[2]s; an admin can delete it, "+
			"or hand it to this tenant by setting adopt: true on the class and running: kubectl annotate namespace %[1]s %[3]s=%[4]s",
		name, why, v1alpha1.AdoptAnnotation, p.Class.Name))
}

// packageCreatedNamespace is true for a package that ships its own Namespace, once Stagger has applied that.
func (p *planner) packageCreatedNamespace() bool {
	if p.Record == nil {
		return false
	}
	key := inventory.Key{GroupKind: inventory.Namespace, Name: p.ControllerNamespace}
	i, live := inventory.Index(p.Record.Objects, key), p.LiveOf(key)
	return i >= 0 && live != nil && live.Managed && live.Owner == p.Ownership.Owner && p.Record.Objects[i].Applied
}

// markNamespace adopts the copy's namespace where an admin offers it, and keeps its labels as the class has them.
func (p *planner) markNamespace(findings) findings {
	if !p.hasOwnNamespace() || p.Removing() {
		return findings{}
	}
	live := p.OwnNamespace
	writable := !p.HandsOff() && !p.Facts.MarkedNamespace && live.DeletionTimestamp == nil && p.classIsUsable()
	mark := action.MarkNamespace{Live: live, Edit: namespaces.EditOf(live, namespaces.For(live.Name, p.Class, p.Namespace))}
	switch obstacle := p.unadoptedNamespace(); {
	case obstacle == nil:
		// The namespaces of a plain class that asks for no labels stay as they are.
		needsLabels := namespaces.NeedsLabels(live, p.Class) || (len(p.Class.Spec.NamespaceLabels) > 0 && p.packageCreatedNamespace())
		if writable && !mark.Edit.Empty() && (p.guardsNamespace() || needsLabels) {
			return do(mark)
		}
	case writable && p.Class.Spec.Adopt && live.Annotations[v1alpha1.AdoptAnnotation] == p.Class.Name:
		mark.Event = &action.Event{Reason: action.EventAdopted, Message: "Adopted the namespace " + live.Name}
		return do(mark)
	case p.Stopped():
	default:
		return findings{stall: obstacle, await: &inventory.Ref{APIVersion: "v1", Kind: inventory.Namespace.Kind, Name: live.Name}}
	}
	return findings{}
}

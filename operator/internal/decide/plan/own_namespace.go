package plan

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// hasOwnNamespace is false too once the tenant's namespace is gone, since nothing is left to compare with.
func (p *planner) hasOwnNamespace() bool {
	return p.Class != nil && policy.NamespacePerCopy(p.Class) && p.OwnNamespace != nil && p.Namespace.GetUID() != ""
}

// unadoptedNamespace says why the copy may not use its namespace, which may hold somebody else's keys.
func (p *planner) unadoptedNamespace() *conditions.Obstacle {
	if !p.hasOwnNamespace() || namespaces.BelongsTo(p.OwnNamespace, p.Namespace) || p.ranBeforeAdoption() {
		return nil
	}
	name, why := p.OwnNamespace.Name, "Stagger did not create it for this Context"
	switch owner, ofCopy := namespaces.OwnerOf(p.OwnNamespace); {
	case !ofCopy && p.packageCreatedNamespace():
		return nil
	case owner.Namespace != p.Context.Namespace || !ofCopy:
	case p.OwnNamespace.DeletionTimestamp != nil || p.OwnNamespace.Annotations[namespaces.KeptAnnotation] == "":
		return conditions.Waiting(v1alpha1.ReasonStarting, fmt.Sprintf(
			"waiting for the controller's namespace %s to be deleted, because it is that of an earlier namespace called %s", name, p.Context.Namespace))
	default:
		why = "it was that of an earlier namespace called " + p.Context.Namespace
	}
	return conditions.Stall(v1alpha1.ReasonNamespaceNotAdopted, fmt.Sprintf(
		"the controller's namespace %[1]s may hold somebody else's keys, because %[2]s; an admin can delete it, "+
			"or hand it to this tenant by setting adopt: true on the class and running: kubectl annotate namespace %[1]s %[3]s=%[4]s",
		name, why, v1alpha1.AdoptAnnotation, p.Class.Name))
}

// predatesAdoption is true for a record from when a plain package used whatever namespace it found.
func (p *planner) predatesAdoption() bool {
	return p.Record != nil && !p.Record.NamespaceChecked && policy.Format(p.Class) == channel.Plain
}

// ranBeforeAdoption is true if such a record's controller is in the namespace already.
func (p *planner) ranBeforeAdoption() bool {
	return p.predatesAdoption() && slices.ContainsFunc(p.Record.Objects, func(object inventory.Object) bool {
		return object.Applied && object.Namespace == p.ControllerNamespace
	})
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
	mark := action.MarkNamespace{Live: live, Edit: namespaces.EditFor(live, p.Class, p.Namespace)}
	switch obstacle := p.unadoptedNamespace(); {
	case obstacle == nil && writable && !mark.Edit.Empty():
		return do(mark)
	case obstacle == nil && mark.Edit.Empty() && p.predatesAdoption():
		return p.save(nil, func(next *record.Context) { next.NamespaceChecked = true })
	case obstacle == nil:
	case writable && p.Class.Spec.Adopt && live.Annotations[v1alpha1.AdoptAnnotation] == p.Class.Name:
		mark.Event = &action.Event{Reason: action.EventAdopted, Message: "Adopted the namespace " + live.Name}
		return do(mark)
	case p.Stopped():
	case !obstacle.Stalls():
		return findings{activity: obstacle}
	default:
		return findings{stall: obstacle, await: &inventory.Ref{APIVersion: "v1", Kind: inventory.Namespace.Kind, Name: live.Name}}
	}
	return findings{}
}

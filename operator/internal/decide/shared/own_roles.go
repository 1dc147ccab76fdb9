package shared

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// This file keeps in place the roles that hold exactly one revision's rules,
// for as long as a copy may be bound to them.

// addOwnRoles adds those of the revisions that Contexts run, may go back to, or are about to take. The head and the
// other versions bring theirs under the class's settings anyway, so a Context seldom has to wait for one.
func (p *planner) addOwnRoles(others *otherVersions) Action {
	for _, revision := range p.rolesNeeded() {
		version, stop := p.rendered(Render{p.Class.Name, revision.Version, revision.Digest, revision.Settings})
		inUse := slices.ContainsFunc(p.InUse, func(used record.Revision) bool {
			return used.OwnRoles && used.RolesID() == revision.RolesID()
		})
		roles := Version{Version: revision.RolesID(), OwnRoles: version.OwnRoles, Namespace: version.Namespace}
		switch {
		case stop.action != nil:
			return stop.action
		case stop.exists():
			others.rolesUnknown = others.rolesUnknown || inUse
		case len(roles.OwnRoles) == 0:
		case inUse:
			others.running = append(others.running, roles)
		default:
			others.asked = append(others.asked, roles)
		}
	}
	return nil
}

// rolesNeeded gives one revision for each pair of package and settings, in a fixed order.
func (p *planner) rolesNeeded() (revisions []record.Revision) {
	for _, revision := range slices.Concat(p.InUse, p.Upcoming) {
		if revision.OwnRoles {
			revisions = append(revisions, revision.OfClass())
		}
	}
	slices.SortFunc(revisions, func(a, b record.Revision) int { return cmp.Compare(a.RolesID(), b.RolesID()) })
	return slices.CompactFunc(revisions, record.Revision.Equal)
}

// bindingsKnown is false while a copy may be bound to the role of a revision that no record names.
func (p *planner) bindingsKnown() bool { return p.AllReported && !p.Rebinding && !p.State.Lost }

// isSpare reports whether a role that nothing asks for has to stay for now.
func (p *planner) isSpare(plan plan, object inventory.Object) bool {
	return render.MayBeOwnRole(object.Ref) && (plan.rolesUnknown || !p.bindingsKnown()) &&
		inventory.Index(plan.wanted, object.Key()) < 0
}

// withOwnRoles notes which of them a Context may be bound to from now on.
func (p *planner) withOwnRoles(state record.Shared, plan plan) record.Shared {
	state.OwnRoles = nil
	for _, entry := range plan.wanted {
		if render.MayBeOwnRole(entry.Ref) && p.postponed(entry.Ref) == "" {
			state.OwnRoles = append(state.OwnRoles, entry.Name)
		}
	}
	slices.Sort(state.OwnRoles)
	state.SpareRoles = slices.ContainsFunc(state.Objects, func(object inventory.Object) bool {
		return p.isSpare(plan, object)
	})
	return state
}

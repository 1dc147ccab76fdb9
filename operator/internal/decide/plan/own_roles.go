package plan

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is about the shared roles that hold exactly one revision's rules. Every option is bound to them.

// changesRights is for a copy that is not bound to own roles yet, whose objects would not show that the rules of a
// shared role differ.
func (p *planner) changesRights(o situation.Option) (bool, findings) {
	present := p.Record.Revision
	if present.OwnRoles || p.Record.Rebuilding() {
		return false, findings{}
	}
	present.OwnRoles = true
	before, wait := p.renderNext(present)
	if wait.acts() {
		return false, wait
	}
	after, wait := p.renderNext(o.Revision)
	return before.Obstacle == nil && !slices.Equal(before.OwnRoles, after.OwnRoles), wait
}

// renderBound gives the rendering of an option once the class has applied its roles.
func (p *planner) renderBound(o situation.Option) (action.Rendering, findings) {
	rendering, wait := p.renderNext(o.Revision)
	if wait.holds() {
		return rendering, wait
	}
	state := p.ClassRecord.Shared
	i := slices.IndexFunc(rendering.OwnRoles, func(name string) bool { return !slices.Contains(state.OwnRoles, name) })
	if i < 0 {
		return rendering, findings{}
	}
	if refused := state.Refused[o.Revision.RolesID()]; refused != nil {
		return rendering, findings{pending: refused}
	}
	return rendering, findings{nearlyThere: true, pending: conditions.Waiting(v1alpha1.ReasonWaitingForClass,
		fmt.Sprintf("class %s has yet to apply the role %s of version %s",
			p.Class.Name, rendering.OwnRoles[i], o.Revision.Version))}
}

// upcoming gives the revisions whose roles the class must have in place for the Context to take an option.
func (p *planner) upcoming() (revisions []record.Revision) {
	for _, o := range p.Choice.Options {
		revisions = append(revisions, o.Revision.OfClass())
	}
	return slices.CompactFunc(revisions, record.Revision.Equal)
}

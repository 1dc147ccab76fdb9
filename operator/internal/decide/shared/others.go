package shared

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// otherVersions is what the versions besides the head need of the shared objects.
type otherVersions struct {
	// running are in use, and asked are waited for.
	running, asked []Version
	covered        []string
	refused        map[string]*conditions.Obstacle
	// unknown is true if a version in use cannot be rendered, and rolesUnknown if that goes for a revision in use.
	unknown, rolesUnknown bool
}

func (p *planner) otherVersions(from Version, head, settings string) (otherVersions, interruption) {
	others := otherVersions{refused: map[string]*conditions.Obstacle{}}
	for _, version := range p.Needed {
		inUse := slices.IndexFunc(p.InUse, func(revision record.Revision) bool { return revision.Version == version })
		if inUse < 0 && channel.Compare(version, head) > 0 {
			continue
		}
		other, stop := p.render(version, settings)
		if stop.obstacle != nil && inUse >= 0 {
			// The class's new settings need not fit a version that runs with older ones.
			other, stop = p.render(version, p.InUse[inUse].Settings)
		}
		if stop.action != nil {
			return others, stop
		}
		if !stop.unavailable {
			// A Context that is covered although its version is invalid finds that out for itself.
			others.covered = append(others.covered, version)
		}
		other.Released = slices.Contains(p.Heads, version)
		if p.isRetired(version, head) {
			other = withoutActive(other)
		}
		switch {
		case stop.exists():
			others.unknown = others.unknown || inUse >= 0
		case inUse >= 0 || version == head:
			others.running = append(others.running, other)
		default:
			stop := p.judge(other, settings)
			if !stop.exists() {
				stop = p.checkCRDsServe(other, from)
			}
			if stop.action != nil {
				return others, stop
			} else if stop.obstacle != nil {
				others.refused[version] = stop.obstacle
			} else {
				others.asked = append(others.asked, other)
			}
		}
	}
	if action := p.addOwnRoles(&others); action != nil {
		return others, interruption{action: action}
	}
	if action := p.recordFound(slices.Concat([]Version{from}, others.running, others.asked)); action != nil {
		return others, interruption{action: action}
	}

	ofSiblings, known, action := p.siblingVersions()
	others.running = append(others.running, ofSiblings...)
	if action == nil && (others.unknown || !known) {
		var live Version
		live, action = p.liveRoles()
		others.running = append(others.running, live)
	}
	return others, interruption{action: action}
}

// checkCRDsServe refuses a newly released version that is older than the one which the CRDs come
// from, if they lack something that its own have. The API server would silently drop that field.
func (p *planner) checkCRDsServe(older, newer Version) interruption {
	if !older.Released || len(older.CRDs) == 0 || slices.Contains(p.State.Covers, older.Version) {
		return interruption{}
	}
	losses, compared := p.Facts.Lacking[[2]string{older.Version, newer.Version}]
	if !compared {
		return interruption{action: CompareVersions{older, newer}}
	}
	if loss, found := p.firstUnaccepted(losses); found {
		return interruption{obstacle: lackingObstacle(loss, newer.Version)}
	}
	return interruption{}
}

func lackingObstacle(loss Loss, liveVersion string) *conditions.Obstacle {
	return &conditions.Obstacle{Reason: v1alpha1.ReasonCRDChangeRefused, Message: fmt.Sprintf(
		"CRD %s stays at version %s, which is still released or in use and lacks what this version needs (%s); "+
			"release this change in a version above %[2]s, "+
			"or take %[2]s out of every channel and move its Contexts off it, "+
			"or add %[4]q to the class's acceptCRDChanges",
		loss.CRD, liveVersion, loss.Message, loss.ID)}
}

// siblingVersions gives the roles of the versions that other classes of the package serve, because
// a role that two classes share must hold the rules of both. known is false if one cannot be rendered.
func (p *planner) siblingVersions() (versions []Version, known bool, _ Action) {
	known = true
	for _, name := range p.siblings() {
		sibling := p.OtherClasses[name].Record
		for _, number := range NewestFirst(append(slices.Clone(sibling.Shared.Covers), sibling.Shared.From.Version)) {
			version, stop := p.rendered(Render{
				name, number, sibling.Catalog.Packages[number].Digest, sibling.Shared.From.Settings,
			})
			if stop.action != nil {
				return nil, false, stop.action
			}
			known = known && !stop.exists()
			versions = append(versions, Version{Objects: version.Objects, RulesOnly: true})
		}
	}
	return versions, known, nil
}

// liveRoles stands in for a version whose rules are not known: whatever the roles allow, it may need.
func (p *planner) liveRoles() (Version, Action) {
	roles := Version{RulesOnly: true}
	for _, object := range p.State.Objects {
		if !IsRole(object.Key().GroupKind) || object.Borrowed || object.Prune {
			continue
		}
		live, known := p.Live[object.Key()]
		if !known {
			return roles, Lookup{[]inventory.Ref{object.Ref}}
		}
		if p.drifted(object, live) {
			continue
		}
		whole, read := p.Facts.Whole[object.Key()]
		if !read {
			return roles, Read{object.Ref}
		} else if whole != nil {
			roles.Objects = append(roles.Objects, whole)
		}
	}
	return roles, nil
}

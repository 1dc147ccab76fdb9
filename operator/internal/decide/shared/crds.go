package shared

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

const (
	// maxHarms bounds how many harmful changes one refusal names.
	maxHarms = 5
	// compareBatch is how many CRDs one action compares, so that a refusal does not wait for hundreds.
	compareBatch = 50
)

// crdCase is how a live CRD relates to the one that a version ships.
type crdCase int

const (
	// crdOwn is this package's at the same or a lower version, or is being adopted. It is upgraded.
	crdOwn crdCase = iota
	// crdTwin was applied for the same version by another class. It is used as it is.
	crdTwin
	// crdHigher is this package's at a higher version.
	crdHigher
	// crdForeign is somebody else's. It is used as it is, if it has all that the package's has.
	crdForeign
)

func (p *planner) caseOf(write Write) crdCase {
	live := write.Live
	order := channel.Compare(live.Version, write.CRD.Version)
	switch {
	case !p.isOfPackage(live) &&
		!(inventory.Ownership{Owner: write.Owner, Adopt: write.Adopt}).Covers(write.Entry, live):
		return crdForeign
	case live.Package != policy.Package(p.Class):
		return crdOwn
	case order > 0:
		return crdHigher
	case order == 0 && p.belongsToOtherClass(live):
		return crdTwin
	}
	return crdOwn
}

// planCRDs adds the CRDs to the plan, once each has been compared with the live one.
func (p *planner) planCRDs(plan *plan) interruption {
	var open []Write
	for i, crd := range plan.crds {
		write := p.newWrite(inventory.Object{Ref: crd.Ref(), Hash: crd.Hash}, plan.from)
		write.CRD = &plan.crds[i]
		switch {
		case p.inPlace(write) || p.Facts.Postponed[write.Entry.Key()] != "":
		case write.Live == nil:
			plan.writes = append(plan.writes, write)
		case p.caseOf(write) == crdTwin:
			plan.entries = append(plan.entries, asBorrowed(write.Entry, write.Live))
		default:
			open = append(open, write)
		}
	}

	var harms []string
	for i, write := range open {
		comparison, compared := p.Facts.Compared[write.CRD.Hash]
		if dependents := p.mayWrite(write); !compared || (dependents && !comparison.HasDependents) {
			return interruption{action: p.compareNext(open[i:], dependents)}
		}
		if comparison.Obstacle != nil {
			return interruption{obstacle: comparison.Obstacle}
		}
		found, obstacle := p.planCRD(plan, write, comparison)
		if obstacle != nil {
			return interruption{obstacle: obstacle}
		}
		harms = append(harms, found...)
		if len(harms) >= maxHarms {
			break
		}
	}
	if len(harms) > 0 {
		return interruption{
			obstacle: &conditions.Obstacle{
				Reason:  v1alpha1.ReasonCRDChangeRefused,
				Message: strings.Join(harms[:min(len(harms), maxHarms)], " "),
			},
		}
	}
	return interruption{}
}

func (p *planner) compareNext(writes []Write, dependents bool) Action {
	compare := CompareCRDs{Dependents: dependents}
	for _, write := range writes[:min(len(writes), compareBatch)] {
		if p.mayWrite(write) == dependents {
			compare.CRDs = append(compare.CRDs, *write.CRD)
		}
	}
	return compare
}

// mayWrite is false for a CRD that stays as it is, whatever a comparison shows.
func (p *planner) mayWrite(write Write) bool {
	relation := p.caseOf(write)
	// A higher version that is still released is tried again, and would put its own CRD back each time.
	return relation == crdOwn ||
		(relation == crdHigher && !slices.Contains(p.Heads, write.Live.Version) &&
			!p.anybodyUsesAbove(write.CRD.Version))
}

// anybodyUsesAbove reports whether a Context or another class of the package is on a higher version.
func (p *planner) anybodyUsesAbove(version string) bool {
	return slices.ContainsFunc(p.InUse, func(revision record.Revision) bool {
		return channel.Compare(revision.Version, version) > 0
	}) ||
		slices.ContainsFunc(p.siblings(), func(name string) bool {
			return channel.Compare(p.OtherClasses[name].Record.Shared.Head, version) > 0
		})
}

func (p *planner) planCRD(plan *plan, write Write, comparison Comparison) (harms []string, _ *conditions.Obstacle) {
	live := write.Live
	loss, lacks := p.firstUnaccepted(comparison.Lacks)
	if p.isOfPackage(live) {
		write.Owner = live.Owner
	}
	switch p.caseOf(write) {
	case crdForeign:
		if lacks {
			return nil, p.foreignObstacle(live, loss)
		}
	case crdHigher:
		// The CRD of a halted or withdrawn version stays, unless that would cost the wanted version something.
		// A conversion webhook does, since its server goes back.
		version := write.CRD.Version
		ranBefore := slices.Contains(p.State.Covers, version) || version == p.State.Good.Version ||
			slices.ContainsFunc(p.InUse, func(revision record.Revision) bool { return revision.Version == version })
		harms = p.harmsOf(comparison)
		switch {
		case p.mayWrite(write) && len(harms) == 0 &&
			(lacks || comparison.ConvertsOtherwise || (comparison.Stricter && !ranBefore)):
			plan.writes = append(plan.writes, write)
			return nil, nil
		case lacks && ranBefore:
			write.Entry.Hash = "" // a rollback must not be refused, so this is only looked at again
		case lacks && p.mayWrite(write):
			return harms, nil
		case lacks:
			return nil, lackingObstacle(loss, live.Version)
		}
	default:
		harms = p.harmsOf(comparison)
		if len(harms) == 0 {
			plan.writes = append(plan.writes, write)
		}
		return harms, nil
	}
	plan.entries = append(plan.entries, asBorrowed(write.Entry, live))
	return nil, nil
}

func (p *planner) firstUnaccepted(losses []Loss) (_ Loss, found bool) {
	for _, loss := range losses {
		if !slices.Contains(p.Class.Spec.AcceptCRDChanges, loss.ID) {
			return loss, true
		}
	}
	return Loss{}, false
}

func (p *planner) foreignObstacle(live *inventory.Live, loss Loss) *conditions.Obstacle {
	message := fmt.Sprintf("%s exists, is somebody else's, and lacks what the package's has (%s); upgrade it, "+
		"or set adopt: true on the class and annotate it %s=%s",
		live.Ref, loss.ID, v1alpha1.AdoptAnnotation, p.Class.Name)
	if _, exists := p.OtherClasses[live.Owner.Class]; exists && p.belongsToOtherClass(live) {
		message = fmt.Sprintf("%s belongs to %s, whose package %s lacks what this one's has (%s); "+
			"upgrade that class to a version that has it, "+
			"or delete that class and then adopt the CRD, or add the id to this class's acceptCRDChanges",
			live.Ref, live.Owner, live.Package, loss.ID)
	}
	return &conditions.Obstacle{Reason: v1alpha1.ReasonConflict, Message: message, Object: conditions.Object(live.Ref)}
}

// harmsOf words each change of a CRD that something depends on and the admin has not accepted.
func (p *planner) harmsOf(comparison Comparison) (harms []string) {
	for _, change := range comparison.Changes {
		var dependents, cures []string
		if len(change.Objects) > 0 {
			dependents = append(dependents, comparison.Kind+" "+firstOf(change.Objects))
		}
		if len(dependents) > 0 || change.Impossible {
			cures = append(cures, change.Cure)
		}
		if len(change.Contexts) > 0 {
			dependents = append(dependents, "the older controller of Context "+firstOf(change.Contexts))
			cures = append(cures, "move those Contexts to a version that does without it")
		}
		if len(cures) == 0 || (!change.Impossible && slices.Contains(p.Class.Spec.AcceptCRDChanges, change.ID)) {
			continue
		}
		harm := fmt.Sprintf("CRD %s: %s", change.CRD, change.Message)
		if len(dependents) > 0 {
			harm += "; this affects " + strings.Join(dependents, ", and ")
		}
		harm += "; " + strings.Join(cures, ", and ")
		if !change.Impossible {
			harm += fmt.Sprintf(", or add %q to the class's acceptCRDChanges", change.ID)
		}
		harms = append(harms, harm+".")
	}
	return harms
}

// firstOf is for a list that was cut one past the names to show.
func firstOf(names []string) string {
	if len(names) > policy.MaxNames {
		return strings.Join(names[:policy.MaxNames], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

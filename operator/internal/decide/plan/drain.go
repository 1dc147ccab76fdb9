package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// drainRecheck keeps the names in a drain's status fresh. The end of the drain comes from a watch.
const drainRecheck = 30 * time.Second

// drains is false too where no controller was ever started, since no finalizer can be its own.
func (p *planner) drains() bool {
	return p.Context.Spec.DeletionPolicy != v1alpha1.DeletionPolicyAbandon &&
		(p.Record.ReadyVersion != "" || p.hasHadWorkload())
}

// hasHadWorkload also looks at the cluster, because the operator may have been killed before it recorded an apply.
func (p *planner) hasHadWorkload() bool {
	return slices.ContainsFunc(p.Workloads, func(w inventory.Workload) bool { return w.Applied || w.Live != nil })
}

func (p *planner) controllerEndsWithNamespace() bool {
	return p.NamespaceEnding() && slices.ContainsFunc(p.Record.Objects, func(object inventory.Object) bool {
		return object.Workload != nil && object.Namespace == p.Context.Namespace
	})
}

// drain keeps a deleted Context's controller for as long as any object needs it: first the tenant's,
// and then those of the package's own that the controller may finalize.
func (p *planner) drain(findings) findings {
	if !p.Deleting {
		return findings{}
	}
	if wait := p.awaitMarkers(); wait.draining != "" {
		return wait
	}
	if p.Record == nil {
		if slices.Contains(p.Context.Finalizers, v1alpha1.Finalizer) {
			return do(action.RemoveFinalizer{})
		}
		return findings{}
	}
	beginRemoval := func(event *action.Event) findings {
		return p.save(event, func(next *record.Context) { next.Removing = true })
	}
	if wait := p.awaitProbe(); wait.draining != "" {
		return wait
	}
	if !p.drains() {
		return beginRemoval(nil)
	}
	read, wait := p.kindsToDrain()
	if wait.acts() || wait.draining != "" {
		return wait
	}
	left := p.Facts.Finalizing
	if p.tenantDrained() {
		var remove findings
		left, remove = p.removeFinalized()
		if remove.acts() {
			return remove
		}
	}
	switch {
	case left == nil:
		return do(read)
	case left.IsEmpty():
		return beginRemoval(nil)
	case p.controllerEndsWithNamespace():
		return beginRemoval(&action.Event{Warning: true, Reason: action.EventAbandoned, Message: fmt.Sprintf(
			"The controller of namespace %s ran inside it and is gone. Its deletion waits for somebody to clear %s",
			p.Context.Namespace, left.Describe())})
	}
	if p.Mode == situation.Asleep {
		return p.wake(p.sleepInput().WakeUp(v1alpha1.WakeDeletion, "the deletion waits for "+left.Describe()))
	}
	return p.awaitDrain(left)
}

// kindsToDrain says which of the tenant's objects may need the controller, or else what to do first.
// Where nobody has listed the kinds, the controller's rights tell whose finalizers can be its own.
func (p *planner) kindsToDrain() (action.ReadFinalizing, findings) {
	manages := situation.Manages(p.Class, p.Record)
	if len(manages) > 0 || situation.ListedByClass(p.Class, p.Record) != nil {
		return action.ReadFinalizing{Kinds: manages}, findings{}
	}
	if p.Record.Rebuilding() {
		return p.kindsOfLostRecord()
	}
	rendering, found := p.render(p.Record.Revision)
	switch obstacle := rendering.Obstacle; {
	case found.acts():
		return action.ReadFinalizing{}, found
	case obstacle != nil && obstacle.Waits && p.classIsUsable() && !p.NamespaceEnding():
		return action.ReadFinalizing{}, found.and(awaitKinds(obstacle.Message))
	}
	return action.ReadFinalizing{Resources: rendering.MayFinalize}, findings{}
}

// kindsOfLostRecord takes them from any revision of the record's version.
func (p *planner) kindsOfLostRecord() (action.ReadFinalizing, findings) {
	classIsRebuilding := p.Class != nil && p.ClassRecord == nil && !p.Orphan
	if p.NamespaceEnding() || !p.classIsUsable() && !classIsRebuilding {
		return action.ReadFinalizing{}, findings{}
	}
	wait := awaitKinds("the record was lost")
	if classIsRebuilding || !p.Record.SettingsUnknown || len(p.ClassRecord.Settings) == 0 {
		return action.ReadFinalizing{}, wait
	}
	for _, revision := range p.candidateRevisions() {
		switch rendering, found := p.render(revision); {
		case found.acts():
			return action.ReadFinalizing{}, found
		case len(rendering.Manages) > 0:
			return action.ReadFinalizing{Kinds: rendering.Manages}, findings{}
		case rendering.Obstacle != nil:
			wait = found.and(awaitKinds("the record was lost, and " + rendering.Obstacle.Message))
		default:
			return action.ReadFinalizing{Resources: rendering.MayFinalize}, findings{}
		}
	}
	return action.ReadFinalizing{}, wait
}

func awaitKinds(why string) findings {
	return findings{draining: "waiting to see which kinds the controller manages, because " + why +
		"; to go without, set spec.deletionPolicy to Abandon"}
}

func (p *planner) classIsUsable() bool { return p.Choice.Resolver != nil && !p.Orphan }

// tenantDrained reports whether a deletion has found that none of the tenant's objects needs the controller.
func (p *planner) tenantDrained() bool {
	if !p.Deleting || !p.drains() {
		return false
	}
	read, wait := p.kindsToDrain()
	nothingToRead := len(read.Kinds)+len(read.Resources) == 0 && !wait.acts() && wait.draining == ""
	return nothingToRead || (p.Facts.Finalizing != nil && p.Facts.Finalizing.IsEmpty())
}

// goesBeforeController picks the package's objects that are deleted while the controller still runs,
// because it may be what finalizes them. What the controller needs in order to do so stays.
func (p *planner) goesBeforeController(object inventory.Object) bool {
	return !staysWithController(object) &&
		(p.awaitsFinalizer(object) || (object.IsCustom() && !object.IsScaledObject()))
}

func staysWithController(object inventory.Object) bool {
	return object.Workload != nil || object.Borrowed || object.HoldsData() || object.GrantsAccess()
}

// removeFinalized deletes those objects, and then gives the ones that still have finalizers.
func (p *planner) removeFinalized() (*action.Finalizing, findings) {
	left := &action.Finalizing{}
	var remove []inventory.Object
	for _, object := range p.Record.Objects {
		// A watch may be late, or not running yet, and so hide a finalizer.
		if _, read := p.Facts.Found[object.Key()]; !read && !staysWithController(object) {
			return nil, do(action.Lookup{Ref: object.Ref})
		}
		if !p.goesBeforeController(object) {
			continue
		}
		if !p.Facts.Removed[object.Key()] {
			remove = append(remove, object)
		}
		if p.awaitsFinalizer(object) {
			left.Objects = append(left.Objects, object.Ref)
		}
	}
	if len(remove) > 0 {
		return nil, do(action.Remove{Objects: remove})
	}
	return left, findings{}
}

// awaitMarkers holds a deletion until the markers of object windows are restored. Abandon gives up
// on one that cannot be, which Stagger then goes on trying without the Context.
func (p *planner) awaitMarkers() findings {
	if !p.Marked || p.MarkerProblem != nil && p.Context.Spec.DeletionPolicy == v1alpha1.DeletionPolicyAbandon {
		return findings{}
	}
	found := findings{draining: "restoring the markers that object windows have set"}
	if problem := p.MarkerProblem; problem != nil {
		found.stall = conditions.Stall(problem.Reason,
			problem.Message+"; the deletion waits for that, unless spec.deletionPolicy is Abandon")
	}
	return found
}

func (p *planner) awaitDrain(left *action.Finalizing) findings {
	found := findings{
		draining: "waiting for the controller to clear " + left.Describe(),
		wake:     p.Now.Add(unavailableRetry),
	}
	if len(left.Objects) > 0 {
		found.await, found.wake = &left.Objects[0], p.Now.Add(drainRecheck)
	}
	switch {
	case left.Forbidden != "":
		found.stall = conditions.Stall(v1alpha1.ReasonDrainBlocked, fmt.Sprintf(
			"the deletion cannot see whether objects still need the controller, because the operator is forbidden to "+
				"list %s in namespace %s; "+
				"grant its ServiceAccount the verb list on that, or set spec.deletionPolicy to Abandon",
			left.Forbidden, p.Context.Namespace))
	case p.Stop != nil:
		found.stall = conditions.Stall(v1alpha1.ReasonDrainBlocked, fmt.Sprintf(
			"the deletion waits for %s, but the controller is stopped (%s); resume it, "+
				"or set spec.deletionPolicy to Abandon",
			left.Describe(), p.Stop.Message))
	}
	return found
}

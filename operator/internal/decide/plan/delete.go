package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// drainRecheck keeps the names in a drain's status fresh. The end of the drain comes from a watch.
const drainRecheck = 30 * time.Second

// drain keeps a deleted Context's controller for as long as managed objects need it.
func (p *planner) drain() Action {
	if !p.deleting || p.removing() || p.Gate.Suspend != nil {
		return nil
	}
	if p.awaitMarkers() {
		return nil
	}
	if p.Record == nil {
		if slices.Contains(p.Context.Finalizers, v1alpha1.Finalizer) {
			return Release{}
		}
		return nil
	}
	var event *Event
	if kinds := Manages(p.Class, p.Record); p.drains() && len(kinds) > 0 {
		left := p.Facts.Finalizing
		switch {
		case left == nil:
			return ReadFinalizing{Kinds: kinds}
		case len(left.Objects) == 0 && left.Unreadable == "":
		case p.controllerEndsWithNamespace():
			event = &Event{Warning: true, Reason: EventAbandoned, Message: fmt.Sprintf(
				"The controller of namespace %s ran inside it and is gone. Its deletion waits for somebody to clear %s", p.Context.Namespace, describeLeft(left))}
		default:
			p.awaitDrain(left)
			return nil
		}
	}
	return p.save(event, func(next *record.Context) { next.Removing = true })
}

// awaitMarkers holds a deletion until the markers of object windows are restored. Abandon gives up
// on one that cannot be, which Stagger then goes on trying without the Context.
func (p *planner) awaitMarkers() bool {
	if !p.Marked || p.MarkerProblem != nil && p.Context.Spec.DeletionPolicy == v1alpha1.DeletionPolicyAbandon {
		return false
	}
	p.draining = "restoring the markers that object windows have set"
	if problem := p.MarkerProblem; problem != nil {
		p.stall = stalled(problem.Reason, problem.Message+"; the deletion waits for that, unless spec.deletionPolicy is Abandon")
	}
	return true
}

// Manages gives the kinds that a Context's controller reconciles, or nil while they are not known.
func Manages(class *v1alpha1.ControllerClass, stored *record.Context) []v1alpha1.ManagedKind {
	switch {
	case class != nil && len(class.Spec.Manages) > 0:
		return class.Spec.Manages
	case stored == nil || stored.Revision.Digest == "":
		return nil
	case class == nil && len(stored.ClassManages) > 0:
		return stored.ClassManages
	case stored.Manages == nil:
		return []v1alpha1.ManagedKind{}
	}
	return stored.Manages
}

// drains is false too where no controller was ever started, since no finalizer can be its own.
func (p *planner) drains() bool {
	return p.Context.Spec.DeletionPolicy != v1alpha1.DeletionPolicyAbandon &&
		(p.Record.ReadyVersion != "" || slices.ContainsFunc(p.workloads, func(w workload) bool { return w.Applied }))
}

func (p *planner) controllerEndsWithNamespace() bool {
	return p.namespaceEnding() && slices.ContainsFunc(p.Record.Objects, func(object inventory.Object) bool {
		return object.Workload != nil && object.Namespace == p.Context.Namespace
	})
}

func (p *planner) awaitDrain(left *Finalizing) {
	p.draining = "waiting for the controller to clear " + describeLeft(left)
	if len(left.Objects) > 0 {
		p.await = &left.Objects[0]
		p.wakeAt(p.now.Add(drainRecheck))
	} else {
		p.wakeAt(p.now.Add(unavailableRetry))
	}
	if p.stop != nil {
		p.stall = stalled(v1alpha1.ReasonDrainBlocked, fmt.Sprintf(
			"the deletion waits for %s, but the controller is stopped (%s); resume it, or set spec.deletionPolicy to Abandon",
			describeLeft(left), p.stop.Message))
	}
}

func describeLeft(left *Finalizing) string {
	if len(left.Objects) == 0 {
		return "any finalizers of kinds that cannot be listed now (" + left.Unreadable + ")"
	}
	names := make([]string, len(left.Objects))
	for i, object := range left.Objects {
		names[i] = object.Kind + " " + object.Name
	}
	if left.More {
		return "the finalizers of " + policy.Some(names) + " and more"
	}
	return "the finalizers of " + policy.Some(names)
}

// remove stops the pods of a drained Context, waits for them, and deletes the rest.
func (p *planner) remove() Action {
	if !p.removing() {
		return nil
	}
	if !p.deleting {
		// The Context was deleted by force and made anew, so this record is the new one's.
		return p.save(nil, func(next *record.Context) { next.Removing = false })
	}
	if p.Gate.Suspend != nil {
		return nil
	}
	if scale, needed := p.scaleDown(&Event{Reason: EventStopped, Message: "Stopping the controller: the Context is being deleted"}); needed {
		return scale
	}
	if len(p.workloads) > 0 {
		if action, wait := p.awaitNoPods(p.workloads); action != nil || wait != "" {
			p.activity = waiting(v1alpha1.ReasonDeleting, wait)
			return action
		}
	}
	objects := slices.Clone(p.Record.Objects)
	slices.Reverse(objects)
	if slices.ContainsFunc(objects, func(object inventory.Object) bool { return !p.Facts.Removed[object.Key()] }) {
		return Remove{Objects: objects}
	}
	return Release{}
}

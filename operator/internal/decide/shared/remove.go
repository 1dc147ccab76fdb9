package shared

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// dropped gives the recorded objects that no version in use has.
func (p *planner) dropped(plan plan) []inventory.Object {
	return slices.DeleteFunc(slices.Clone(p.State.Objects), func(object inventory.Object) bool {
		return !plan.prunes && !p.isLeftBehind(object) || object.Kind == inventory.CRD.Kind ||
			inventory.Index(plan.wanted, object.Key()) >= 0 || p.isSpare(plan, object)
	})
}

// prune removes the dropped objects. Until the version's workloads are ready, it may yet be halted,
// so the objects whose content a rollback could not bring back are kept.
func (p *planner) prune(state record.Shared, plan plan) (_ record.Shared, action Action) {
	dropped, ready := p.dropped(plan), p.serversReady(plan.wanted[:len(plan.from.Objects)])
	due := slices.DeleteFunc(slices.Clone(dropped), func(object inventory.Object) bool {
		// Shared workloads roll, so their old pods may still read a dropped ConfigMap or Secret.
		live, known := p.Live[object.Key()]
		return !object.MayPrune(live, known, !ready) || (!ready && object.IsConfiguration())
	})
	state.PrunesLater = len(due) < len(dropped)
	state.Finalizing, action = p.remove(due)
	return state, action
}

// takeDown removes the shared objects of a deleted class. Those that hold data are only let go. It has
// finished once the state of Done has no Finalizing.
func (p *planner) takeDown() Action {
	objects := p.State.Objects
	if p.State.Lost {
		if p.Facts.Found == nil {
			return Search{}
		}
		objects = slices.Concat(objects, p.unrecorded())
	}
	done := Done{State: p.State}
	var action Action
	done.State.Finalizing, action = p.remove(slices.DeleteFunc(slices.Clone(objects), isCRD))
	if action != nil {
		return action
	}
	if done.State.Finalizing != "" {
		done.Memory.LookAt = p.now.Add(firstRetry)
	}
	return done
}

func isCRD(object inventory.Object) bool { return object.Key().GroupKind == inventory.CRD }

// remove deletes objects, and leaves those that another class uses. Without an action, it says
// what the rest waits for, if anything is left.
func (p *planner) remove(objects []inventory.Object) (finalizing string, _ Action) {
	var remove Remove
	for _, object := range InRemovalOrder(objects) {
		used := false
		for _, other := range p.OtherClasses {
			used = used || inventory.Index(other.Record.Shared.Objects, object.Key()) >= 0
		}
		if used {
			remove.Leave = append(remove.Leave, object)
		} else {
			remove.Objects = append(remove.Objects, object)
		}
	}
	if finalizing, action := p.finalizeFirst(remove.Objects); finalizing != "" || action != nil || len(objects) == 0 {
		return finalizing, action
	}
	return "", remove
}

// finalizeFirst deletes custom resources while the workload that may have to clear their finalizers
// still runs. It waits for them no longer than the progress deadline, since nobody may ever do so.
func (p *planner) finalizeFirst(objects []inventory.Object) (finalizing string, _ Action) {
	if !slices.ContainsFunc(objects, func(object inventory.Object) bool { return object.GVK().Group == "apps" }) {
		return "", nil
	}
	ownership := inventory.Ownership{Owner: p.owner()}
	for _, object := range objects {
		live, known := p.Live[object.Key()]
		switch {
		case !object.IsCustom() || object.Borrowed || p.Facts.Postponed[object.Key()] != "":
		case !known:
			return "", Lookup{[]inventory.Ref{object.Ref}}
		case live == nil || live.MustKeep() || !ownership.Covers(object, live):
		case !live.Terminating:
			// The watch may not have shown a finalizer yet. None can be added once the object is being deleted.
			return "", Delete{object}
		case !ownership.AwaitsFinalizer(object, live):
		case p.now.Before(live.DeletedAt.Add(policy.Deadline(p.Class))):
			finalizing = cmp.Or(finalizing,
				fmt.Sprintf("waiting for the finalizers of %s (%s) before the shared workloads are removed",
					object.Ref, strings.Join(live.Finalizers, ", ")))
		}
	}
	return finalizing, nil
}

// InRemovalOrder gives objects last applied first, after whatever sends requests to their workloads.
func InRemovalOrder(objects []inventory.Object) []inventory.Object {
	ordered := slices.Clone(objects)
	slices.Reverse(ordered)
	slices.SortStableFunc(ordered, func(a, b inventory.Object) int { return callersLast(b.Ref, a.Ref) })
	return ordered
}

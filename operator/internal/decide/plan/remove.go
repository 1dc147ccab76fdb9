package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// remove stops the pods of a drained Context, waits for them, and deletes the rest.
func (p *planner) remove(findings) findings {
	switch {
	case !p.Removing():
		return findings{}
	case !p.Deleting:
		// The Context was deleted by force and made anew, so this record is the new one's.
		return p.save(nil, func(next *record.Context) { next.Removing = false })
	case p.Gate.Suspend != nil:
		return findings{}
	}
	if len(p.Workloads) > 0 {
		event := &action.Event{Reason: action.EventStopped, Message: "Stopping the controller: the Context is being deleted"}
		if wait, gone := p.endPods(event, v1alpha1.ReasonDeleting); !gone {
			return wait
		}
	}
	objects := slices.Clone(p.Record.Objects)
	slices.Reverse(objects)
	if slices.ContainsFunc(objects, func(object inventory.Object) bool { return !p.Facts.Removed[object.Key()] }) {
		return do(action.Remove{Objects: objects})
	}
	return do(action.RemoveFinalizer{})
}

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
	if len(p.Workloads) > 0 {
		if !p.allAtZero() {
			return findings{}
		}
		if wait, gone := p.awaitNoPods(p.Workloads, v1alpha1.ReasonDeleting); !gone {
			return wait
		}
	}
	if again := p.drainAgain(); again.acts() {
		return again
	}
	objects := slices.Clone(p.Record.Objects)
	slices.Reverse(objects)
	if slices.ContainsFunc(objects, func(object inventory.Object) bool { return !p.Facts.Removed[object.Key()] }) {
		return do(action.Remove{Objects: objects})
	}
	return do(action.RemoveFinalizer{})
}

// drainAgain brings the controller back if it added a finalizer between the drain's read and its own end.
func (p *planner) drainAgain() findings {
	if !p.drains() || p.controllerEndsWithNamespace() || len(p.Facts.Removed) > 0 {
		return findings{}
	}
	read, wait := p.kindsToDrain()
	switch left := p.Facts.Finalizing; {
	case wait.acts():
		return wait
	case len(read.Kinds)+len(read.Resources) == 0:
		return findings{}
	case left == nil:
		return do(read)
	case left.IsEmpty():
		return findings{}
	}
	return p.save(nil, func(next *record.Context) { next.Removing = false })
}

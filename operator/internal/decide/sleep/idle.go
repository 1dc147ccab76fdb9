// Package sleep decides when a controller is idle, and what wakes it. It is pure.
package sleep

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// maxHeld bounds the marked objects that a record can remember.
const maxHeld = 5000

// Input is what was observed about a Context whose class lets it sleep.
type Input struct {
	Rule    policy.SleepRule
	Context *v1alpha1.Context
	// RunUntil is zero unless the annotation of that name is in force.
	RunUntil time.Time
	// Snapshot has the namespace's managed objects, in no order.
	checks.Snapshot
	Now time.Time
}

// Requested says which annotation keeps the controller awake and until when, if any does.
func (in Input) Requested() (why string, until time.Time) {
	name, until := v1alpha1.RunUntilAnnotation, in.RunUntil
	asked, err := time.Parse(time.RFC3339,
		strings.ToUpper(strings.TrimSpace(in.Context.Annotations[v1alpha1.WakeAnnotation])))
	if err == nil && asked.After(until) {
		name, until = v1alpha1.WakeAnnotation, asked
	}
	if !until.After(in.Now) {
		return "", time.Time{}
	}
	return fmt.Sprintf("the annotation %s keeps it awake until %s", name, until.UTC().Format(time.RFC3339)), until
}

// Busy names the object that keeps the controller awake, if any does. It names the same one for as
// long as it can, because every other name is a write of status.
func (in Input) Busy() string {
	var first *checks.Object
	for _, object := range in.Objects {
		// A controller leaves a marked object alone, so it may never report it as ready.
		busy := in.Rule.When == v1alpha1.SleepWhenEmpty || object.Deleting || (!object.Ready && !object.Held)
		if busy && (first == nil || compareNames(object, first) < 0) {
			first = object
		}
	}
	switch {
	case first == nil && len(in.held()) > maxHeld:
		return fmt.Sprintf("object windows hold more than %d objects", maxHeld)
	case first == nil:
		return ""
	case first.Deleting:
		return nameOf(first) + " is being deleted"
	case in.Rule.When == v1alpha1.SleepWhenEmpty:
		return "the namespace holds " + nameOf(first)
	}
	return nameOf(first) + " is not ready"
}

func nameOf(object *checks.Object) string { return object.Kind + " " + object.Name }

func compareNames(a, b *checks.Object) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// LastEdited names the object that the watch saw change last, and is empty if it saw none change.
func (in Input) LastEdited() (name string, at time.Time) {
	var last *checks.Object
	for _, object := range in.Objects {
		if !object.Edited.IsZero() &&
			(last == nil || cmp.Or(object.Edited.Compare(last.Edited), compareNames(object, last)) > 0) {
			last = object
		}
	}
	if last == nil {
		return "", time.Time{}
	}
	return nameOf(last), last.Edited
}

// changedAfter also knows of a change that was undone at once, which leaves the fingerprint as it was.
func (in Input) changedAfter(t time.Time) bool {
	_, edited := in.LastEdited()
	return edited.After(t) || in.LastDeletion.After(t)
}

// Timer is how long a controller has been idle. It lives in memory, because it changes with every
// edit of a managed object. After a restart of the operator it begins anew, which is the safe side.
type Timer struct {
	// Key stands for all whose change makes the timer begin anew.
	Key   string
	Since time.Time
}

// Continue gives the timer of a controller that is idle now, and whose ready pods have these restart counts.
func (in Input) Continue(timer Timer, pods map[string]int32, last *record.WakeUp) Timer {
	key := inventory.Hash([]any{in.fingerprint(), in.held(), in.tokens(), in.NextResume(), pods, last})
	if key != timer.Key || in.changedAfter(timer.Since) {
		return Timer{Key: key, Since: in.Now}
	}
	return timer
}

// Patience is how long the controller must be idle. A controller that writes to its objects as it
// shuts down would wake itself every time, so the time doubles for as long as that goes on.
func (in Input) Patience(last *record.WakeUp) time.Duration {
	const longest = 30 * 24 * time.Hour
	patience := in.Rule.After
	for i := 1; last != nil && i < last.Interruptions && patience < longest; i++ {
		patience *= 2
	}
	return patience
}

// Package repair paces the repairs of objects that somebody else keeps changing. It is pure.
package repair

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

const (
	// A field may be repaired this often, and all fields of an object together that often, before
	// Stagger concludes that it is in conflict with another manager.
	freePerField, freePerObject = 3, 12
	// In a conflict, the delay between repairs doubles from the first to the longest.
	firstDelay, longestDelay = 10 * time.Second, 5 * time.Minute
	// A conflict is reported until a repair has lasted for calm, and forgotten after forgetAfter.
	calm, forgetAfter = 30 * time.Second, 2 * longestDelay
)

// Repair is one correction of an object.
type Repair struct {
	Ref inventory.Ref
	// Cause is nil where nobody can be named, as for a deletion.
	Cause *inventory.Interference
}

// Message words the repair for an Event.
func (r Repair) Message() string {
	if r.Cause == nil {
		return fmt.Sprintf("Repaired %s, which somebody had changed or deleted", r.Ref)
	}
	return fmt.Sprintf("Repaired %s, whose %s field manager %q had changed", r.Ref, r.Cause.Pointer, r.Cause.Manager)
}

// History is the recent repairs of one owner's objects. Its zero value is empty, and so is nil.
type History struct{ objects map[inventory.Key]*recent }

type recent struct {
	last    Repair
	at      time.Time
	total   int
	byField map[string]int
	// delay is zero until the free repairs are used up, and cameBack is true if one more was needed.
	delay    time.Duration
	cameBack bool
}

// Note enters a repair that was made.
func (h *History) Note(repair Repair, now time.Time) {
	if h.objects == nil {
		h.objects = map[inventory.Key]*recent{}
	}
	maps.DeleteFunc(h.objects, func(_ inventory.Key, r *recent) bool { return now.Sub(r.at).Abs() > forgetAfter })
	r := h.objects[repair.Ref.Key()]
	if r == nil {
		r = &recent{byField: map[string]int{}}
		h.objects[repair.Ref.Key()] = r
	}
	field := cmp.Or(repair.Cause, &inventory.Interference{}).Pointer
	r.last, r.at, r.total, r.cameBack = repair, now, r.total+1, r.delay > 0
	if r.delay == 0 {
		r.byField[field]++
	}
	if r.delay > 0 || r.byField[field] >= freePerField || r.total >= freePerObject {
		r.delay = timing.Backoff{First: firstDelay, Longest: longestDelay}.After(r.delay)
	}
}

// Delayed is for an object that needs a repair. If that must wait, it gives the conflict and the
// time to repair.
func (h *History) Delayed(key inventory.Key, now time.Time) (conflict *conditions.Obstacle, until time.Time) {
	if h == nil {
		return nil, time.Time{}
	}
	if r := h.objects[key]; r != nil && within(now, r.at, r.delay) {
		return r.last.Cause.Obstacle(r.last.Ref), r.at.Add(r.delay)
	}
	return nil, time.Time{}
}

// Conflict gives the conflict whose repair is too recent to trust, if any, and until when that is so.
func (h *History) Conflict(now time.Time) (conflict *conditions.Obstacle, until time.Time) {
	if h == nil {
		return nil, time.Time{}
	}
	for _, r := range h.objects {
		if !r.cameBack || !within(now, r.at, calm) {
			continue
		}
		// The choice must not depend on the map's order, or status would change on every pass.
		if obstacle := r.last.Cause.Obstacle(r.last.Ref); conflict == nil || obstacle.Message < conflict.Message {
			conflict, until = obstacle, r.at.Add(calm)
		}
	}
	return conflict, until
}

// within is false for a start in the future too, so that a clock that is set back delays no repair.
func within(now, start time.Time, length time.Duration) bool {
	return !now.Before(start) && now.Before(start.Add(length))
}

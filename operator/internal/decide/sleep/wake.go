package sleep

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// tokenAnnotations ask for a wake-up whenever their value changes.
var tokenAnnotations = []string{v1alpha1.WakeAnnotation, v1alpha1.ReconcileAnnotation}

// Begin gives what is stored before the scale-down. Whatever differs from it later is a wake-up, no
// matter when it happened or who was watching.
func (in Input) Begin(freed inventory.Requests) *record.Sleep {
	return &record.Sleep{
		Since: in.Now.UTC(), Fingerprint: in.fingerprint(), ByGeneration: in.byGeneration(), Objects: len(in.Objects),
		Held: in.held(), Tokens: in.tokens(), Freed: freed, WakeEvery: in.Rule.WakeEvery,
	}
}

// fingerprint is a sum, so that the order of the objects does not matter.
func (in Input) fingerprint() (sum uint64) {
	for _, object := range in.Objects {
		sum += object.Content
	}
	return sum
}

func (in Input) byGeneration() (sum uint64) {
	for _, object := range in.Objects {
		sum += cmp.Or(object.ByGeneration, object.Content)
	}
	return sum
}

func (in Input) held() (ids []uint64) {
	for _, object := range in.Objects {
		if object.Held {
			ids = append(ids, object.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (in Input) tokens() (tokens map[string]string) {
	for _, name := range tokenAnnotations {
		if value := in.Context.Annotations[name]; value != "" {
			if tokens == nil {
				tokens = map[string]string{}
			}
			tokens[name] = inventory.Hash(value)
		}
	}
	return tokens
}

// WakeUp gives one that happens now.
func (in Input) WakeUp(cause v1alpha1.WakeCause, message string) *record.WakeUp {
	return &record.WakeUp{At: in.Now.UTC(), Cause: cause, Message: message}
}

// AskedToWake gives the wake-up that a person has asked for, or nil. It needs no Objects.
func (in Input) AskedToWake(asleep *record.Sleep) *record.WakeUp {
	tokens := in.tokens()
	for _, name := range tokenAnnotations {
		if tokens[name] != "" && tokens[name] != asleep.Tokens[name] {
			return in.WakeUp(v1alpha1.WakeRequested, "the annotation "+name+" changed")
		}
	}
	if why, _ := in.Requested(); why != "" {
		return in.WakeUp(v1alpha1.WakeRequested, why)
	}
	return nil
}

// Changed gives the wake-up that the managed objects call for, or nil.
func (in Input) Changed(asleep *record.Sleep) *record.WakeUp {
	if (in.fingerprint() != asleep.Fingerprint && in.byGeneration() != asleep.ByGeneration) ||
		in.changedAfter(asleep.Since) {
		return in.WakeUp(v1alpha1.WakeObjectChanged, in.describeChange(asleep))
	}
	if object := in.firstResumedAfter(asleep.Since); object != nil && !object.SuspendedUntil.After(in.Now) {
		return in.WakeUp(v1alpha1.WakeMarkerRemoved, "the suspension of "+nameOf(object)+" has run out")
	}
	for _, object := range in.Objects {
		if _, wasHeld := slices.BinarySearch(asleep.Held, object.ID); wasHeld && !object.Held {
			return in.WakeUp(v1alpha1.WakeMarkerRemoved, "an object window has let go of "+nameOf(object))
		}
	}
	if len(in.held()) > maxHeld || (in.Rule.When == v1alpha1.SleepWhenEmpty && len(in.Objects) > 0) {
		return in.WakeUp(v1alpha1.WakeCannotSleep, in.Busy())
	}
	return nil
}

// firstResumedAfter gives the object whose own suspension is the first to run out after a time, or nil.
func (in Input) firstResumedAfter(t time.Time) (first *checks.Object) {
	for _, object := range in.Objects {
		if object.SuspendedUntil.After(t) &&
			(first == nil ||
				cmp.Or(object.SuspendedUntil.Compare(first.SuspendedUntil), compareNames(object, first)) < 0) {
			first = object
		}
	}
	return first
}

// NextResume is when the next object's own suspension runs out, or zero.
func (in Input) NextResume() time.Time {
	return cmp.Or(in.firstResumedAfter(in.Now), &checks.Object{}).SuspendedUntil
}

// Unwatchable says why a change of a managed object could go unnoticed, if it could.
func (in Input) Unwatchable() string {
	if in.Problem == "" && in.Unserved != "" {
		return "the cluster serves no namespaced kind " + in.Unserved +
			"; correct the list in manages, or install the CRD"
	}
	return in.Problem
}

func (in Input) describeChange(asleep *record.Sleep) string {
	switch name, at := in.LastEdited(); {
	case len(in.Objects) < asleep.Objects || (in.LastDeletion.After(asleep.Since) && in.LastDeletion.After(at)):
		return "a managed object was deleted"
	case name == "" || at.Before(asleep.Since):
		return "the managed objects changed while the operator was not watching"
	case len(in.Objects) > asleep.Objects:
		return name + " was created"
	default:
		return name + " changed"
	}
}

// NewlyHeld gives the marked objects if there are more than were stored, and else nil. They must be
// stored, or nobody would notice when a marker is taken off again.
func (in Input) NewlyHeld(asleep *record.Sleep) []uint64 {
	if held := in.held(); len(held) > len(asleep.Held) {
		return held
	}
	return nil
}

// NextPeriodic gives the first wake-up of wakeEvery in a sleep, or zero if there is none. Each
// Context has its own fixed moment within the period, so that namespaces do not wake together.
func NextPeriodic(rule policy.SleepRule, context *v1alpha1.Context, asleep *record.Sleep) time.Time {
	after := cmp.Or(asleep.WakeEverySince, asleep.Since)
	period := int64(rule.WakeEvery / time.Second)
	if period == 0 {
		return time.Time{}
	}
	digest := sha256.Sum256([]byte(context.Namespace + "/" + context.Name))
	offset := int64(binary.BigEndian.Uint64(digest[:])>>1) % period
	return time.Unix(((after.Unix()-offset)/period+1)*period+offset, 0).UTC()
}

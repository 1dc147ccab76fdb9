// Package gate decides whether a Context may run and upgrade, from its pauses, suspensions and
// windows. It holds no client and reads no clock.
package gate

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/window"
)

// Input is what was observed. Nothing in it is changed, so it may come straight from a cache.
type Input struct {
	Context *v1alpha1.Context
	// Namespace may be nil. Once it is being deleted, the tenant's pause, suspend and windows no
	// longer count.
	Namespace metav1.Object
	// Class is nil when it is missing. The tenant may then do everything.
	Class *v1alpha1.ControllerClass
	// Windows are those of the Context's namespace.
	Windows        []v1alpha1.ReconcileWindow
	ClusterWindows []v1alpha1.ClusterReconcileWindow
	ClusterName    string
	// Manages is nil while it is not known. The kinds of object windows are then not judged.
	Manages []v1alpha1.ManagedKind

	// selectors has those of the Context's references, each compiled once for all windows.
	selectors map[*metav1.LabelSelector]labels.Selector
}

// Cause says why something is held back. Its message does not change as time passes.
type Cause struct {
	Reason, Message string
	ByAdmin         bool
}

// Verdict is the decision at one instant. Where the admin and the tenant both give a cause, it
// holds the admin's.
type Verdict struct {
	// Stop is a pause, or closed Running windows.
	Stop *Cause
	// Suspend is a suspend annotation. A stop still wins.
	Suspend *Cause
	// Hold is an unreadable window or a missing reference: start nothing, and stop only for Stop.
	Hold *Cause
	// ImposedUpgradesClosed and OwnUpgradesClosed are the admin's and the tenant's Upgrades windows.
	ImposedUpgradesClosed, OwnUpgradesClosed *Cause
	// Problem is an object window that cannot be honoured, or a window past the limit. It stalls the
	// Context and changes nothing else.
	Problem *Cause
	// Notes report what was ignored.
	Notes []string
	// Windows are those that apply, the imposed ones first, as far as status has room.
	Windows []v1alpha1.AppliedWindow
	// NextTransition is when the Context next stops or may run; failing that, when its suspension
	// ends; failing that, when upgrades open or close. It is zero if none is in sight.
	NextTransition time.Time
	// Wake is when to evaluate again, or zero for never.
	Wake time.Time
	// WakeStops reports that the Context stops at Wake.
	WakeStops bool
	// Objects are the windows that hold single objects.
	Objects []ObjectWindows
}

// evaluation is the state of one call of Evaluate.
type evaluation struct {
	Input
	now time.Time
	// runUntil is zero unless the annotation is in force.
	runUntil time.Time
	verdict  Verdict
}

// Evaluate decides for one Context.
func Evaluate(in Input, now time.Time) Verdict {
	e := &evaluation{Input: in, now: now}
	v := &e.verdict

	pauses, suspensions := e.pauses(), e.suspensions()
	e.readRunUntil()
	sources := e.gatherAndHold()
	v.Suspend = suspensions.cause()

	imposed, own := e.side(sources, true, window.Running), e.side(sources, false, window.Running)
	v.Stop = e.stop(pauses, imposed, own)
	imposedUpgrades, ownUpgrades := e.side(sources, true, window.Upgrades), e.side(sources, false, window.Upgrades)
	v.ImposedUpgradesClosed, v.OwnUpgradesClosed = e.closed(imposedUpgrades), e.closed(ownUpgrades)

	e.noteFutileRunUntil(pauses)
	e.judgeObjectWindows(sources)
	e.listWindows(sources)

	stopChanges := e.nextStopChange(pauses, imposed, own)
	next := stopChanges
	if next.IsZero() {
		next = suspensions.end()
	}
	if next.IsZero() {
		next = e.nextChange(now, imposedUpgrades, ownUpgrades)
	}
	// Status keeps whole seconds, and a finer time would never equal what was written.
	v.NextTransition = next.Add(time.Second - 1).Truncate(time.Second).UTC()
	v.WakeStops = v.Stop == nil && !stopChanges.IsZero() && stopChanges.Equal(v.Wake)
	return *v
}

func (e *evaluation) stop(pauses switches, imposed, own side) *Cause {
	pause := pauses.cause()
	if pause != nil && pause.ByAdmin {
		return pause
	}
	if closed := e.closed(imposed); closed != nil {
		return closed
	}
	if pause != nil {
		return pause
	}
	return e.closed(own)
}

func (e *evaluation) nextStopChange(pauses switches, sides ...side) time.Time {
	if len(pauses) == 0 {
		return e.nextChange(e.now, sides...)
	}
	end := pauses.end()
	if end.IsZero() || e.open(end, sides...) {
		return end
	}
	return e.nextChange(end, sides...)
}

func (e *evaluation) wakeAt(t time.Time) { e.verdict.Wake = earliest(e.verdict.Wake, t) }

func (e *evaluation) note(format string, args ...any) {
	e.verdict.Notes = append(e.verdict.Notes, fmt.Sprintf(format, args...))
}

func (in *Input) tenantMay(p v1alpha1.Permission) bool {
	return in.Class == nil || in.Class.Spec.TenantMay == nil || slices.Contains(in.Class.Spec.TenantMay, p)
}

func (in *Input) namespaceIsEnding() bool {
	return in.Namespace != nil && in.Namespace.GetDeletionTimestamp() != nil
}

// counts reports whether a setting of the tenant's takes effect, and notes why if not.
func (e *evaluation) counts(setting string, needs v1alpha1.Permission) bool {
	if e.namespaceIsEnding() {
		e.note("%s"+isIgnored+"the namespace is being deleted", setting)
		return false
	}
	return e.permitted(setting, needs)
}

func (e *evaluation) permitted(setting string, needs v1alpha1.Permission) bool {
	if !e.tenantMay(needs) {
		e.note("%s"+isIgnored+"the class's tenantMay does not include %s", setting, needs)
		return false
	}
	return true
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// quote bounds what a user wrote, and keeps it from passing for Stagger's own words.
func quote(text string) string { return fmt.Sprintf("%.256q", text) }

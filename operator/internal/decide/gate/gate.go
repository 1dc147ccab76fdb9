// Package gate decides whether a Context may run and upgrade, from its pauses, suspensions and
// windows. It holds no client and reads no clock.
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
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
	// ClusterName is empty if it is not known.
	ClusterName string
	// Manages is nil while it is not known. The kinds that windows select are then not checked.
	Manages []v1alpha1.ManagedKind

	// selectors caches the compiled label selectors of the Context's windowRefs.
	selectors map[*metav1.LabelSelector]labels.Selector
}

// Verdict is the decision at one instant. Where the admin and the tenant both give a cause, it
// holds the admin's.
type Verdict struct {
	// Stop is set if a pause or a closed window stops the controller.
	Stop *conditions.Obstacle
	// Suspend is set if a suspend annotation is in force. Stop still applies.
	Suspend *conditions.Obstacle
	// BrokenWindow is set if a window is unreadable or a referenced one is missing. Nobody then knows
	// whether the controller may run, so a stopped one stays stopped, and a running one stops only for Stop.
	BrokenWindow *conditions.Obstacle
	// ImposedUpgradesClosed and OwnUpgradesClosed are set while the admin's and the tenant's windows
	// forbid upgrades.
	ImposedUpgradesClosed, OwnUpgradesClosed *conditions.Obstacle
	// Problem is an object window that cannot be honoured, or a window past the limit. It stalls the
	// Context and changes nothing else.
	Problem *conditions.Obstacle
	// Restrictions are all the pauses, suspensions and closed windows in force, ready for status.
	Restrictions []v1alpha1.Restriction
	// Ignored are the tenant's settings that have no effect, ready for status.
	Ignored []v1alpha1.IgnoredSetting
	// Notes report such things as expired annotations and unreadable times.
	Notes []string
	// Windows are those that apply, the imposed ones first, as far as status has room.
	Windows []v1alpha1.AppliedWindow
	// UnlistedWindows counts the others.
	UnlistedWindows int32
	// NextTransition is when the Context next stops or may run; failing that, when its suspension
	// ends; failing that, when upgrades open or close. It is zero if none is in sight.
	NextTransition time.Time
	// NextTransitionType says which of those it is.
	NextTransitionType v1alpha1.TransitionType
	// Wake is when to evaluate again, or zero for never.
	Wake time.Time
	// WakeStops reports that the Context stops at Wake.
	WakeStops bool
	// RunUntil is zero unless the annotation of that name is in force.
	RunUntil time.Time
	// Objects are the windows that hold single objects.
	Objects []ObjectWindows
}

// UpgradesClosed says which windows keep a change of revision waiting. The tenant's own windows are not for the
// tenant's own edits.
func (v Verdict) UpgradesClosed(obeysOwnWindows bool) *conditions.Obstacle {
	if obeysOwnWindows {
		return cmp.Or(v.ImposedUpgradesClosed, v.OwnUpgradesClosed)
	}
	return v.ImposedUpgradesClosed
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
	v.RunUntil = e.runUntil
	sources := e.readSources()
	v.Suspend = suspensions.cause()

	imposed, own := e.windowSet(sources, true, window.Running), e.windowSet(sources, false, window.Running)
	v.Stop = e.stop(pauses, imposed, own)
	imposedUpgrades := e.windowSet(sources, true, window.Upgrades)
	ownUpgrades := e.windowSet(sources, false, window.Upgrades)
	v.ImposedUpgradesClosed, v.OwnUpgradesClosed = imposedUpgrades.closed, ownUpgrades.closed

	e.noteIneffectiveRunUntil(pauses)
	e.checkObjectWindows(sources)
	e.listWindows(sources)

	v.Restrictions = slices.Concat(pauses.restrictions(), suspensions.restrictions(),
		imposed.restrictions, own.restrictions, imposedUpgrades.restrictions, ownUpgrades.restrictions)

	stopChanges := e.nextStopChange(pauses, imposed, own)
	switch suspensionEnds := suspensions.end(); {
	case !stopChanges.IsZero() && v.Stop == nil:
		e.setTransition(stopChanges, v1alpha1.TransitionStop)
	case !stopChanges.IsZero():
		e.setTransition(stopChanges, v1alpha1.TransitionStart)
	case !suspensionEnds.IsZero():
		e.setTransition(suspensionEnds, v1alpha1.TransitionSuspensionEnds)
	case v.ImposedUpgradesClosed == nil && v.OwnUpgradesClosed == nil:
		e.setTransition(e.nextChange(now, imposedUpgrades, ownUpgrades), v1alpha1.TransitionUpgradesClose)
	default:
		e.setTransition(e.nextChange(now, imposedUpgrades, ownUpgrades), v1alpha1.TransitionUpgradesOpen)
	}
	v.WakeStops = v.Stop == nil && !stopChanges.IsZero() && stopChanges.Equal(v.Wake)
	return *v
}

func (e *evaluation) setTransition(at time.Time, what v1alpha1.TransitionType) {
	if !at.IsZero() {
		e.verdict.NextTransition, e.verdict.NextTransitionType = statusTime(at).Time, what
	}
}

// stop picks the cause to report when several stop the controller. The admin's come first, because
// the tenant cannot remove them.
func (e *evaluation) stop(pauses pauseList, imposed, own windowSet) *conditions.Obstacle {
	pause := pauses.cause()
	if pause != nil && pause.ByAdmin {
		return pause
	}
	return cmp.Or(imposed.closed, pause, own.closed)
}

// nextStopChange returns when a running controller next stops, or a stopped one may run again.
func (e *evaluation) nextStopChange(pauses pauseList, sets ...windowSet) time.Time {
	if len(pauses) == 0 {
		return e.nextChange(e.now, sets...)
	}
	end := pauses.end()
	if end.IsZero() || e.open(end, sets...) {
		return end
	}
	return e.nextChange(end, sets...)
}

func (e *evaluation) wakeAt(t time.Time) { e.verdict.Wake = timing.Earliest(e.verdict.Wake, t) }

func (e *evaluation) note(format string, args ...any) {
	e.verdict.Notes = append(e.verdict.Notes, fmt.Sprintf(format, args...))
}

func (in *Input) tenantMay(p v1alpha1.Permission) bool {
	return in.Class == nil || policy.TenantMay(in.Class, p)
}

func (in *Input) namespaceIsTerminating() bool {
	return in.Namespace != nil && in.Namespace.GetDeletionTimestamp() != nil
}

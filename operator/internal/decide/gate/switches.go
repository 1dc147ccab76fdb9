package gate

import (
	"fmt"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// switches are the pauses, or the suspensions, that are in force, the admin's first.
type switches []activeSwitch

type activeSwitch struct {
	Cause
	until time.Time // zero for never
}

func (s switches) cause() *Cause {
	if len(s) == 0 {
		return nil
	}
	return &s[0].Cause
}

// end is when the last of them expires. It is zero if one never does, or there is none.
func (s switches) end() time.Time {
	var end time.Time
	for _, sw := range s {
		if sw.until.IsZero() {
			return time.Time{}
		}
		if sw.until.After(end) {
			end = sw.until
		}
	}
	return end
}

// bearer is an object whose annotations can pause or suspend the Context.
type bearer struct {
	name        string
	annotations map[string]string
	byAdmin     bool
	pauseReason string
	resumeArgs  string
}

func (e *evaluation) bearers() []bearer {
	name, namespace := e.Context.Name, e.Context.Namespace
	bearers := make([]bearer, 0, 3)
	if e.Class != nil && len(e.Class.Annotations) > 0 {
		bearers = append(bearers, bearer{"ControllerClass " + name, e.Class.Annotations, true, v1alpha1.ReasonClassPaused, "--class " + name})
	}
	if e.Namespace != nil && len(e.Namespace.GetAnnotations()) > 0 {
		bearers = append(bearers, bearer{"Namespace " + namespace, e.Namespace.GetAnnotations(), true, v1alpha1.ReasonNamespacePaused, "--whole-namespace -n " + namespace})
	}
	if len(e.Context.Annotations) > 0 {
		bearers = append(bearers, bearer{"the Context", e.Context.Annotations, false, v1alpha1.ReasonPaused, name + " -n " + namespace})
	}
	return bearers
}

func (e *evaluation) pauses() switches {
	var pauses switches
	if e.Class != nil && e.Class.Spec.Paused {
		pauses = append(pauses, activeSwitch{Cause: Cause{
			Reason:  v1alpha1.ReasonClassPaused,
			Message: fmt.Sprintf("paused by spec.paused on ControllerClass %s; an admin ends it by setting that to false", e.Context.Name),
			ByAdmin: true,
		}})
	}
	pauses = append(pauses, e.annotated(v1alpha1.PauseAnnotation, "paused")...)
	if e.Context.Spec.Paused && e.counts("spec.paused", v1alpha1.PermissionPause) {
		pauses = append(pauses, activeSwitch{Cause: Cause{
			Reason:  v1alpha1.ReasonPaused,
			Message: "paused by spec.paused on the Context; to end it, set that to false",
		}})
	}
	return pauses
}

func (e *evaluation) suspensions() switches {
	suspensions := e.annotated(v1alpha1.SuspendAnnotation, "suspended")
	for i := range suspensions {
		suspensions[i].Reason = v1alpha1.ReasonSuspended
	}
	return suspensions
}

func (e *evaluation) annotated(key, participle string) switches {
	var active switches
	for _, b := range e.bearers() {
		state := suspend.Read(b.annotations, key, e.now)
		if !state.Active && !state.Expired {
			continue
		}
		what := fmt.Sprintf("the annotation %s on %s", key, b.name)
		if !b.byAdmin && !e.counts(what, v1alpha1.PermissionPause) {
			continue
		}
		if state.Expired {
			e.note("%s expired at %s", what, stamp(state.Until))
			continue
		}
		if state.UntilError != nil {
			e.note("%s never expires: %s", what, unreadableTime(key+"-until", b.annotations))
		}
		message := participle + " by " + what
		if state.Reason != "" {
			message += " (" + quote(state.Reason) + ")"
		}
		if !state.Until.IsZero() {
			message += " until " + stamp(state.Until)
			e.wakeAt(state.Until)
		}
		if b.byAdmin {
			message += adminEnds + "kubectl stagger resume " + b.resumeArgs
		} else {
			message += "; end it with: kubectl stagger resume " + b.resumeArgs
		}
		active = append(active, activeSwitch{Cause{b.pauseReason, message, b.byAdmin}, state.Until})
	}
	return active
}

func (e *evaluation) readRunUntil() {
	const what = "the annotation " + v1alpha1.RunUntilAnnotation
	text := strings.TrimSpace(e.Context.Annotations[v1alpha1.RunUntilAnnotation])
	if text == "" || !e.permitted(what, v1alpha1.PermissionSchedule) {
		return
	}
	switch until, err := time.Parse(time.RFC3339, text); {
	case err != nil:
		e.note("%s opens nothing: %s", what, unreadableTime(v1alpha1.RunUntilAnnotation, e.Context.Annotations))
	case !until.After(e.now):
		e.note("%s expired at %s", what, stamp(until))
	default:
		e.runUntil = until
		e.wakeAt(until)
	}
}

func (e *evaluation) noteFutileRunUntil(pauses switches) {
	const futile = "the annotation " + v1alpha1.RunUntilAnnotation + " cannot start the controller: "
	switch {
	case e.runUntil.IsZero():
	case len(pauses) > 0:
		e.note(futile + "it never beats a pause")
	case e.verdict.Stop != nil:
		e.note(futile + "a window that closes it does not have manualSync: true")
	case e.verdict.Hold != nil:
		e.note(futile + "a window is unreadable or missing")
	}
}

func unreadableTime(key string, annotations map[string]string) string {
	return fmt.Sprintf("%s is %.64q, which is not a time such as 2027-01-08T17:00:00Z", key, annotations[key])
}

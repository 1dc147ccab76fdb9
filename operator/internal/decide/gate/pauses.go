package gate

import (
	"fmt"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// pauseList holds the pauses, or else the suspensions, that are in force. The admin's come first.
type pauseList []pause

// pause is one pause or suspension.
type pause struct {
	v1alpha1.Restriction
	conditionReason string
	// exactEnd is Until before rounding. It is zero for never.
	exactEnd time.Time
}

func (l pauseList) cause() *conditions.Obstacle {
	if len(l) == 0 {
		return nil
	}
	return &conditions.Obstacle{Reason: l[0].conditionReason, Message: l[0].Message, ByAdmin: l[0].ByAdmin}
}

func (l pauseList) restrictions() (all []v1alpha1.Restriction) {
	for _, p := range l {
		all = append(all, p.Restriction)
	}
	return all
}

// end is when the last of them expires. It is zero if one never does, or there is none.
func (l pauseList) end() time.Time {
	var end time.Time
	for _, p := range l {
		if p.exactEnd.IsZero() {
			return time.Time{}
		}
		if p.exactEnd.After(end) {
			end = p.exactEnd
		}
	}
	return end
}

// annotatedObject is an object whose annotations can pause or suspend the Context.
type annotatedObject struct {
	origin      v1alpha1.RestrictionOrigin
	annotations map[string]string
	pauseReason string
	// resumeArgs make kubectl stagger resume clear this object's annotations.
	resumeArgs string
}

func (o annotatedObject) byAdmin() bool { return o.origin.Kind != v1alpha1.KindContext }

func (o annotatedObject) resumeCommand(restriction v1alpha1.RestrictionType, now time.Time) string {
	hasBoth := suspend.Read(o.annotations, v1alpha1.PauseAnnotation, now).Active &&
		suspend.Read(o.annotations, v1alpha1.SuspendAnnotation, now).Active
	return command.Resume(o.resumeArgs, restriction, hasBoth)
}

func (o annotatedObject) String() string {
	if o.byAdmin() {
		return o.origin.Kind + " " + o.origin.Name
	}
	return "the Context"
}

func (e *evaluation) annotatedObjects() []annotatedObject {
	name, namespace := e.Context.Name, e.Context.Namespace
	objects := make([]annotatedObject, 0, 3)
	add := func(kind, name string, annotations map[string]string, pauseReason, resumeArgs string) {
		if len(annotations) > 0 {
			objects = append(objects, annotatedObject{
				v1alpha1.RestrictionOrigin{Kind: kind, Name: name},
				annotations,
				pauseReason,
				resumeArgs,
			})
		}
	}
	if e.Class != nil {
		add(v1alpha1.KindControllerClass, name, e.Class.Annotations, v1alpha1.ReasonClassPaused, "--class "+name)
	}
	if e.Namespace != nil {
		add(v1alpha1.KindNamespace, namespace, e.Namespace.GetAnnotations(), v1alpha1.ReasonNamespacePaused,
			"--whole-namespace -n "+namespace)
	}
	add(v1alpha1.KindContext, name, e.Context.Annotations, v1alpha1.ReasonPaused, name+" -n "+namespace)
	return objects
}

func (e *evaluation) pauses() pauseList {
	inSpec := func(kind, conditionReason, message string) pause {
		return pause{conditionReason: conditionReason, Restriction: v1alpha1.Restriction{
			Type: v1alpha1.RestrictionPause, SetOn: v1alpha1.RestrictionOrigin{Kind: kind, Name: e.Context.Name},
			InSpec: true, ByAdmin: kind != v1alpha1.KindContext, Message: message,
		}}
	}
	var pauses pauseList
	if e.Class != nil && e.Class.Spec.Paused {
		pauses = append(pauses, inSpec(v1alpha1.KindControllerClass, v1alpha1.ReasonClassPaused,
			fmt.Sprintf("paused by spec.paused on ControllerClass %s; an admin ends it by setting that to false",
				e.Context.Name)))
	}
	pauses = append(pauses, e.annotated(v1alpha1.RestrictionPause, v1alpha1.PauseAnnotation, "paused")...)
	if e.Context.Spec.Paused && e.takesEffect(field("spec.paused"), v1alpha1.PermissionPause) {
		pauses = append(pauses, inSpec(v1alpha1.KindContext, v1alpha1.ReasonPaused,
			"paused by spec.paused on the Context; to end it, set that to false"))
	}
	return pauses
}

func (e *evaluation) suspensions() pauseList {
	suspensions := e.annotated(v1alpha1.RestrictionSuspension, v1alpha1.SuspendAnnotation, "suspended")
	for i := range suspensions {
		suspensions[i].conditionReason = v1alpha1.ReasonSuspended
	}
	return suspensions
}

// annotated reads one annotation on the class, the Namespace and the Context.
func (e *evaluation) annotated(restriction v1alpha1.RestrictionType, key, participle string) pauseList {
	var active pauseList
	for _, object := range e.annotatedObjects() {
		state := suspend.Read(object.annotations, key, e.now)
		if !state.Active && !state.Expired {
			continue
		}
		what := fmt.Sprintf("the annotation %s on %s", key, object)
		if !object.byAdmin() && !e.takesEffect(setting{key, what}, v1alpha1.PermissionPause) {
			continue
		}
		if state.Expired {
			e.note("%s expired at %s", what, stamp(state.Until))
			continue
		}
		if state.UntilError != nil {
			e.note("%s never expires: %s", what, unreadableTime(key+"-until", object.annotations))
		}
		message := participle + " by " + what
		if state.Reason != "" {
			message += " (" + quote(state.Reason) + ")"
		}
		if !state.Until.IsZero() {
			message += " until " + stamp(state.Until)
			e.wakeAt(state.Until)
		}
		if object.byAdmin() {
			message += "; an admin ends it with: " + object.resumeCommand(restriction, e.now)
		} else {
			message += "; end it with: " + object.resumeCommand(restriction, e.now)
		}
		active = append(active, pause{
			conditionReason: object.pauseReason,
			exactEnd:        state.Until,
			Restriction: v1alpha1.Restriction{
				Type: restriction, SetOn: object.origin, Reason: shorten(state.Reason), Until: statusTime(state.Until),
				ByAdmin: object.byAdmin(), Message: message,
			},
		})
	}
	return active
}

func (e *evaluation) readRunUntil() {
	const what = "the annotation " + v1alpha1.RunUntilAnnotation
	text := strings.TrimSpace(e.Context.Annotations[v1alpha1.RunUntilAnnotation])
	if text == "" || !e.permitted(setting{v1alpha1.RunUntilAnnotation, what}, v1alpha1.PermissionSchedule) {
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

func (e *evaluation) noteIneffectiveRunUntil(pauses pauseList) {
	const ineffective = "the annotation " + v1alpha1.RunUntilAnnotation + " cannot start the controller: "
	switch {
	case e.runUntil.IsZero():
	case len(pauses) > 0:
		e.note(ineffective + "it never beats a pause")
	case e.verdict.Stop != nil:
		e.note(ineffective + "a window that closes it does not have manualSync: true")
	case e.verdict.BrokenWindow != nil:
		e.note(ineffective + "a window is unreadable or missing")
	}
}

func unreadableTime(key string, annotations map[string]string) string {
	return fmt.Sprintf("%s is %.64q, which is not a time such as 2027-01-08T17:00:00Z", key, annotations[key])
}

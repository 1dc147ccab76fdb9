package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Unanswered reports whether an object's status lags behind its last edit, or behind a change that was
// due. That is how anybody, a tenant too, can tell that no operator is at work.
func Unanswered(object metav1.Object, now time.Time) bool {
	switch object := object.(type) {
	case *v1alpha1.Context:
		status := &object.Status
		return status.ObservedGeneration < object.Generation || MissesPauseOf(object, object, now) ||
			missesWakeUp(object) ||
			!echoes(status.LastHandledReconcile, object.Annotations[v1alpha1.ReconcileAnnotation]) ||
			status.NextTransition != nil && status.NextTransition.Time.Before(now)
	case *v1alpha1.ControllerClass:
		// A suspended class leaves a retry for later.
		suspended := suspend.Read(object.Annotations, v1alpha1.SuspendAnnotation, now).Active
		return object.Status.ObservedGeneration < object.Generation ||
			!suspended && !echoes(object.Status.LastHandledRetry, object.Annotations[v1alpha1.RetryAnnotation])
	case *v1alpha1.ReconcileWindow:
		return object.Status.ObservedGeneration < object.Generation
	case *v1alpha1.ClusterReconcileWindow:
		return object.Status.ObservedGeneration < object.Generation
	}
	return false
}

// NotActedOn words that the objects with these names are Unanswered.
func NotActedOn(names []string) string {
	const shown = 3
	list := strings.Join(names[:min(len(names), shown)], ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return "No operator has acted yet on the last change of " + list +
		". If that lasts, ask an admin whether the operator is running."
}

// echoes allows for status cutting a long token short.
func echoes(echo, token string) bool {
	return token == "" || echo != "" && strings.HasPrefix(token, echo)
}

// MissesPauseOf reports whether a Context's status disagrees with the pauses and suspensions that are
// set on an object: on the Context itself, its class or its Namespace.
func MissesPauseOf(c *v1alpha1.Context, object metav1.Object, now time.Time) bool {
	set := slices.DeleteFunc(PausesOn(object, now), func(p Pause) bool { return p.Ignored != "" })
	name := NameOf(object)
	shown := slices.DeleteFunc(PausesInStatus(c), func(p Pause) bool {
		return Name(p.Kind, p.Namespace, p.Name) != name
	})
	return len(set) != len(shown) || slices.ContainsFunc(set, func(p Pause) bool {
		// Status shortens the reason and rounds the end.
		return !slices.ContainsFunc(shown, func(s Pause) bool {
			return s.Suspends == p.Suspends && s.InSpec == p.InSpec && echoes(s.Reason, p.Reason) &&
				s.Until.Sub(p.Until).Abs() <= time.Second
		})
	})
}

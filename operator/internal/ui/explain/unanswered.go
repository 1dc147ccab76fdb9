package explain

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Unanswered reports whether an object's status lags behind its last edit, or behind a change that was
// due. That is how anybody, a tenant too, can tell that the operator is busy or absent.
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

// Presence is what the operator's Lease tells of it.
type Presence struct {
	// Known is false if the user may not read the Lease, or the operator runs without one.
	Known, Runs bool
}

// Word sums up a wait for the operator.
func (p Presence) Word() string {
	switch {
	case !p.Known:
		return "Waiting for the operator"
	case p.Runs:
		return "Operator busy"
	}
	return "No operator"
}

// NotActedOn words that the objects with these names are Unanswered. Only the Lease can tell an operator that is
// busy from one that is absent.
func NotActedOn(names []string, operator Presence) string {
	text := "The operator has not acted yet on the last change of " + policy.Few(names) + ". "
	switch {
	case !operator.Known:
		return text + "It may be busy; if this lasts, ask an admin whether it is running."
	case operator.Runs:
		return text + "It is running, and is busy with other work."
	}
	return text + "It is not running: nobody renews its Lease."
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

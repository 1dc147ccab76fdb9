package explain

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Pause is a pause that somebody has set or, with Suspends, a suspension.
type Pause struct {
	// Kind, Namespace and Name are those of the object that it is set on.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Suspends  bool   `json:"suspends"`
	// InSpec is true for spec.paused, which resume does not clear.
	InSpec bool      `json:"inSpec"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until,omitzero"`
	// Ignored says why it has no effect.
	Ignored string `json:"ignored,omitempty"`
}

// Annotation is the key that a pause or a suspension has, unless it is in the spec.
func (p Pause) Annotation() string {
	if p.Suspends {
		return v1alpha1.SuspendAnnotation
	}
	return v1alpha1.PauseAnnotation
}

// PausesOn lists what is set on a Context, a ControllerClass or a Namespace itself.
func PausesOn(object metav1.Object, now time.Time) []Pause {
	base := Pause{Kind: v1alpha1.KindNamespace, Namespace: object.GetNamespace(), Name: object.GetName()}
	whyIgnored := func(string) string { return "" }
	var inSpec bool
	switch object := object.(type) {
	case *v1alpha1.Context:
		base.Kind, inSpec = v1alpha1.KindContext, object.Spec.Paused
		whyIgnored = func(setting string) string { return WhyIgnored(object, setting) }
	case *v1alpha1.ControllerClass:
		base.Kind, inSpec = v1alpha1.KindControllerClass, object.Spec.Paused
	}
	var pauses []Pause
	if inSpec {
		pause := base
		pause.InSpec, pause.Ignored = true, whyIgnored("spec.paused")
		pauses = append(pauses, pause)
	}
	for _, key := range []string{v1alpha1.PauseAnnotation, v1alpha1.SuspendAnnotation} {
		if state := suspend.Read(object.GetAnnotations(), key, now); state.Active {
			pause := base
			pause.Suspends, pause.Reason, pause.Until = key == v1alpha1.SuspendAnnotation, state.Reason, state.Until
			pause.Ignored = whyIgnored(key)
			pauses = append(pauses, pause)
		}
	}
	return pauses
}

// PausesInStatus lists the pauses and suspensions in a Context's status. That is how tenants learn
// of those on a class or a Namespace that they may not read.
func PausesInStatus(c *v1alpha1.Context) []Pause {
	var pauses []Pause
	for _, r := range c.Status.Restrictions {
		if r.Type != v1alpha1.RestrictionPause && r.Type != v1alpha1.RestrictionSuspension {
			continue
		}
		pause := Pause{
			Kind:     r.SetOn.Kind,
			Name:     r.SetOn.Name,
			Suspends: r.Type == v1alpha1.RestrictionSuspension,
			InSpec:   r.InSpec,
			Reason:   r.Reason,
		}
		if pause.Kind == v1alpha1.KindContext {
			pause.Namespace = c.Namespace
		}
		if r.Until != nil {
			pause.Until = r.Until.UTC()
		}
		pauses = append(pauses, pause)
	}
	return pauses
}

// WhyIgnored says why a setting of the Context has no effect, or returns "" if it has one. The
// setting is an annotation's key or a field such as spec.paused.
func WhyIgnored(c *v1alpha1.Context, setting string) string {
	for _, ignored := range c.Status.Ignored {
		if ignored.Setting == setting {
			return ignored.Message
		}
	}
	return ""
}

// hasBoth reports whether the object of a kind has both annotations in force for the Context.
func hasBoth(c *v1alpha1.Context, kind string) bool {
	annotations := annotationsInStatus(c, kind)
	return annotations[v1alpha1.PauseAnnotation] != "" && annotations[v1alpha1.SuspendAnnotation] != ""
}

// firstRestriction returns the restriction of a type that the Context's condition describes, or the
// zero value if there is none.
func firstRestriction(c *v1alpha1.Context, restriction v1alpha1.RestrictionType) v1alpha1.Restriction {
	for _, r := range c.Status.Restrictions {
		if r.Type == restriction {
			return r
		}
	}
	return v1alpha1.Restriction{}
}

package explain

import (
	"regexp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// The kinds, besides Context, that can be paused.
const (
	KindClass     = "ControllerClass"
	KindNamespace = "Namespace"
)

// Hold is a pause or a suspension that is in force.
type Hold struct {
	// Kind, Namespace and Name are those of the object that bears it.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Suspends  bool   `json:"suspends"`
	// InSpec is true for spec.paused, which resume leaves.
	InSpec bool      `json:"inSpec"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until,omitzero"`
	// Ignored says why it has no effect.
	Ignored string `json:"ignored,omitempty"`
}

// HoldsOn lists what a Context, a ControllerClass or a Namespace bears itself.
func HoldsOn(object metav1.Object, now time.Time) []Hold {
	bearer := Hold{Kind: KindNamespace, Namespace: object.GetNamespace(), Name: object.GetName()}
	var notes []string
	var paused bool
	switch object := object.(type) {
	case *v1alpha1.Context:
		bearer.Kind, paused, notes = v1alpha1.KindContext, object.Spec.Paused, object.Status.Notes
	case *v1alpha1.ControllerClass:
		bearer.Kind, paused = KindClass, object.Spec.Paused
	}
	var holds []Hold
	if paused {
		hold := bearer
		hold.InSpec, hold.Ignored = true, gate.IgnoredNote(notes, "spec.paused")
		holds = append(holds, hold)
	}
	for _, key := range []string{v1alpha1.PauseAnnotation, v1alpha1.SuspendAnnotation} {
		if state := suspend.Read(object.GetAnnotations(), key, now); state.Active {
			hold := bearer
			hold.Suspends, hold.Reason, hold.Until = key == v1alpha1.SuspendAnnotation, state.Reason, state.Until
			hold.Ignored = gate.IgnoredNote(notes, key)
			holds = append(holds, hold)
		}
	}
	return holds
}

// holdMessage matches what the gate says of a hold.
var holdMessage = regexp.MustCompile(
	`^(paused|suspended) by (spec\.paused|the annotation \S+) on (?:the )?(Context|Namespace|ControllerClass)(?: [a-z0-9][^ ;]*)??(?: \((".*")\))?(?: until (\S+))?;`)

// HoldsInStatus lists the holds that a Context's conditions name. It is how a tenant learns of those
// on a class or Namespace that they cannot read.
func HoldsInStatus(c *v1alpha1.Context) []Hold {
	var holds []Hold
	for _, kind := range []string{v1alpha1.ConditionPaused, v1alpha1.ConditionSuspended} {
		cause := condition(c, kind, metav1.ConditionTrue)
		if cause == nil {
			continue
		}
		parts := holdMessage.FindStringSubmatch(cause.Message)
		if parts == nil {
			continue
		}
		hold := Hold{Kind: parts[3], Name: c.Name, Suspends: parts[1] == "suspended", InSpec: parts[2] == "spec.paused"}
		switch hold.Kind {
		case v1alpha1.KindContext:
			hold.Namespace = c.Namespace
		case KindNamespace:
			hold.Name = c.Namespace
		}
		// Each is left empty where the message has none.
		hold.Reason, _ = strconv.Unquote(parts[4])
		hold.Until, _ = time.Parse(time.RFC3339, parts[5])
		holds = append(holds, hold)
	}
	return holds
}

// StopEnds reports whether a stopped Context will run again without anybody acting.
func StopEnds(c *v1alpha1.Context) bool {
	stop := stopCause(c)
	return stop != nil && stop.Reason != v1alpha1.ReasonNamespaceNotSelected &&
		c.Status.NextTransition != nil && forecast(c, c.Status.NextTransition.Time).Stop == nil
}

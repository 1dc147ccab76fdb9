package explain

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// Known is what a user has read beside a Context. A part that is nil is taken from the Context's status.
type Known struct {
	Class     *v1alpha1.ControllerClass
	Namespace metav1.Object
	// Windows are the ReconcileWindows of the namespace.
	Windows []v1alpha1.ReconcileWindow
}

// GateInput gives what the operator's gate decides by, so that a caller can edit it and ask what would follow.
// The cluster's windows always come from status, because only the operator knows the cluster's name.
func GateInput(c *v1alpha1.Context, known Known) gate.Input {
	in := windowsInStatus(c)
	own := &v1alpha1.Context{ObjectMeta: c.ObjectMeta, Spec: c.Spec}
	own.Spec.WindowRefs = in.Context.Spec.WindowRefs
	stall := condition(c, v1alpha1.ConditionStalled, metav1.ConditionTrue)
	isMissing := stall != nil && stall.Reason == v1alpha1.ReasonWindowNotFound
	for _, ref := range c.Spec.WindowRefs {
		origin := v1alpha1.WindowOrigin{Kind: cmp.Or(ref.Kind, v1alpha1.KindReconcileWindow), Name: ref.Name}
		isRead := origin.Kind == v1alpha1.KindReconcileWindow && known.Windows != nil
		isListed := slices.ContainsFunc(c.Status.Windows, func(w v1alpha1.AppliedWindow) bool {
			return w.Origin == origin
		})
		// An object that status does not list may only be empty, unless status says that one is missing.
		if isRead || ref.Selector == nil && (isListed || isMissing) {
			own.Spec.WindowRefs = append(own.Spec.WindowRefs, ref)
		}
	}
	in.Context, in.Class, in.Namespace = own, known.Class, known.Namespace
	if known.Windows != nil {
		in.Windows = known.Windows
	}
	if in.Class == nil {
		in.Class = classInStatus(c)
	}
	if in.Namespace == nil {
		in.Namespace = &metav1.ObjectMeta{
			Name: c.Namespace, Annotations: annotationsInStatus(c, v1alpha1.KindNamespace),
		}
	}
	return in
}

func classInStatus(c *v1alpha1.Context) *v1alpha1.ControllerClass {
	class := &v1alpha1.ControllerClass{}
	class.Name, class.Annotations = c.Name, annotationsInStatus(c, v1alpha1.KindControllerClass)
	class.Spec.TenantMay = slices.DeleteFunc(slices.Clone(policy.Permissions), func(p v1alpha1.Permission) bool {
		return slices.Contains(c.Status.TenantMayNot, p)
	})
	class.Spec.Paused = slices.ContainsFunc(PausesInStatus(c), func(p Pause) bool {
		return p.Kind == v1alpha1.KindControllerClass && p.InSpec
	})
	// Status does not tell, so no window is said to be refused for it.
	class.Spec.ObjectWindows = true
	return class
}

// annotationsInStatus rebuilds those that pause or suspend the class or the Namespace.
func annotationsInStatus(c *v1alpha1.Context, kind string) map[string]string {
	annotations := map[string]string{}
	for _, pause := range PausesInStatus(c) {
		if key := pause.Annotation(); pause.Kind == kind && !pause.InSpec {
			annotations[key], annotations[key+"-reason"] = "true", pause.Reason
			if !pause.Until.IsZero() {
				annotations[key+"-until"] = stamp(pause.Until)
			}
		}
	}
	return annotations
}

// windowsInStatus rebuilds the gate's input from status.windows, with no pause in it.
func windowsInStatus(c *v1alpha1.Context) gate.Input {
	bare := &v1alpha1.Context{
		ObjectMeta: metav1.ObjectMeta{Name: c.Name, Namespace: c.Namespace, Annotations: map[string]string{}},
	}
	if WhyIgnored(c, v1alpha1.RunUntilAnnotation) == "" {
		bare.Annotations[v1alpha1.RunUntilAnnotation] = c.Annotations[v1alpha1.RunUntilAnnotation]
	}
	in := gate.Input{Context: bare}
	for _, w := range c.Status.Windows {
		spec := v1alpha1.ReconcileWindowSpec{
			Windows:   []v1alpha1.Window{w.Window},
			AppliesTo: &v1alpha1.AppliesTo{},
			Objects:   w.Objects,
		}
		switch w.Origin.Kind {
		case v1alpha1.KindContext:
			bare.Spec.Windows = append(bare.Spec.Windows, w.Window)
		case v1alpha1.KindReconcileWindow:
			in.Windows = append(in.Windows, v1alpha1.ReconcileWindow{
				ObjectMeta: metav1.ObjectMeta{Name: w.Origin.Name, Namespace: c.Namespace},
				Spec:       spec,
			})
		default:
			labels := map[string]string{"name": inventory.Hash(w.Origin.Name)}
			if w.ClusterUnknown {
				// The input has no cluster's name either, so any name has the same effect.
				spec.AppliesTo.Clusters = []string{"other"}
			}
			if !w.Imposed {
				// Unlike a reference by name, a selector is not broken when the window goes.
				bare.Spec.WindowRefs = append(bare.Spec.WindowRefs,
					v1alpha1.WindowRef{Kind: w.Origin.Kind, Selector: &metav1.LabelSelector{MatchLabels: labels}})
				if w.ClusterUnknown {
					continue // It is listed as imposed too, and the reference finds that one.
				}
				spec.AppliesTo = nil
			}
			in.ClusterWindows = append(in.ClusterWindows, v1alpha1.ClusterReconcileWindow{
				ObjectMeta: metav1.ObjectMeta{Name: w.Origin.Name, Labels: labels},
				Spec:       spec,
			})
		}
	}
	return in
}

package explain

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// Obstacles lists what keeps a Context from running after an edit that status does not show yet.
// The class and the Namespace are nil where the user cannot read them; their pauses then come from status.
func Obstacles(c *v1alpha1.Context, class *v1alpha1.ControllerClass, namespace metav1.Object, now time.Time) []string {
	var obstacles []string
	add := func(causes ...*conditions.Obstacle) {
		for _, cause := range causes {
			if cause != nil && !slices.Contains(obstacles, cause.Message) {
				obstacles = append(obstacles, cause.Message)
			}
		}
	}
	// A verdict has one cause for a stop, so the class, the Namespace and the Context are evaluated apart.
	blank := &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Name: c.Name, Namespace: c.Namespace}}
	own := &v1alpha1.Context{ObjectMeta: c.ObjectMeta}
	own.Spec.Paused = c.Spec.Paused && WhyIgnored(c, "spec.paused") == ""
	for _, in := range []gate.Input{
		{Context: blank, Class: class},
		{Context: blank, Namespace: namespace},
		{Context: own, Class: permissionsOf(class)},
	} {
		v := gate.Evaluate(in, now)
		add(v.Stop, v.Suspend)
	}
	for _, r := range c.Status.Restrictions {
		if r.SetOn.Kind == v1alpha1.KindControllerClass && class == nil ||
			r.SetOn.Kind == v1alpha1.KindNamespace && namespace == nil {
			add(&conditions.Obstacle{Message: r.Message})
		}
	}
	for _, cause := range causes(c) {
		switch cause.Reason {
		case v1alpha1.ReasonInvalidWindow, v1alpha1.ReasonWindowNotFound, v1alpha1.ReasonTooManyWindows:
			add(&conditions.Obstacle{Message: textOf(cause)})
		}
	}
	windows := windowsInStatus(c)
	windows.Class = permissionsOf(class)
	add(gate.Evaluate(windows, now).Stop)
	return obstacles
}

func permissionsOf(class *v1alpha1.ControllerClass) *v1alpha1.ControllerClass {
	if class == nil {
		return nil
	}
	return &v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{TenantMay: class.Spec.TenantMay}}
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
			if w.ClusterUnknown {
				// The input has no cluster's name either, so any name has the same effect.
				spec.AppliesTo.Clusters = []string{"other"}
			}
			if !w.Imposed {
				bare.Spec.WindowRefs = append(bare.Spec.WindowRefs,
					v1alpha1.WindowRef{Kind: w.Origin.Kind, Name: w.Origin.Name})
				if w.ClusterUnknown {
					continue // It is listed as imposed too, and the reference finds that one.
				}
				spec.AppliesTo = nil
			}
			in.ClusterWindows = append(in.ClusterWindows, v1alpha1.ClusterReconcileWindow{
				ObjectMeta: metav1.ObjectMeta{Name: w.Origin.Name},
				Spec:       spec,
			})
		}
	}
	return in
}

func hotfixWouldOpen(c *v1alpha1.Context, now time.Time) bool {
	in := windowsInStatus(c)
	in.Context.Annotations[v1alpha1.RunUntilAnnotation] = stamp(now.Add(time.Hour))
	return len(c.Status.Windows) > 0 && gate.Evaluate(in, now).Stop == nil
}

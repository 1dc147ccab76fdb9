package gate

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/pkg/window"
)

// WindowObject is either kind of window object. It parses its spec once, on first use, so keep one
// for many calls of Reaches. It is not safe for concurrent use.
type WindowObject struct {
	kind            string
	meta            *metav1.ObjectMeta
	spec, lastValid *v1alpha1.ReconcileWindowSpec

	inForce definition
	specErr error
}

// Namespaced wraps a ReconcileWindow.
func Namespaced(w *v1alpha1.ReconcileWindow) *WindowObject {
	return &WindowObject{
		kind:      v1alpha1.KindReconcileWindow,
		meta:      &w.ObjectMeta,
		spec:      &w.Spec,
		lastValid: w.Status.LastValid,
	}
}

// ClusterScoped wraps a ClusterReconcileWindow.
func ClusterScoped(w *v1alpha1.ClusterReconcileWindow) *WindowObject {
	return &WindowObject{
		kind:      v1alpha1.KindClusterReconcileWindow,
		meta:      &w.ObjectMeta,
		spec:      &w.Spec,
		lastValid: w.Status.LastValid,
	}
}

// definition returns the spec, or the last valid one in place of an unreadable spec.
func (w *WindowObject) definition() definition {
	if w.inForce.spec == nil {
		w.inForce = define(w.spec)
		w.specErr = w.inForce.err
		if w.specErr != nil && w.lastValid != nil {
			if last := define(w.lastValid); last.err == nil {
				w.inForce = last
			}
		}
	}
	return w.inForce
}

// visibleTo reports whether a Context of the namespace can get the object. One that is being
// deleted counts as gone.
func (w *WindowObject) visibleTo(namespace string) bool {
	return w.meta.DeletionTimestamp == nil &&
		(w.kind == v1alpha1.KindClusterReconcileWindow || w.meta.Namespace == namespace)
}

// Reaches reports whether the object's windows apply to a Context, even if they are unreadable.
// The input's lists of windows are not read.
func Reaches(w *WindowObject, in Input) bool {
	r := in.reach(w)
	return r.imposed || r.applies && in.tenantMay(v1alpha1.PermissionSchedule) && !in.namespaceIsTerminating()
}

// reach says whether a window object applies to a Context, and whether an admin imposes it.
type reach struct {
	applies, imposed bool
	// uncertain is true if the object may not apply after all, because a filter is unreadable.
	uncertain bool
	// clusterUnknown is true if it applies only in some clusters, and this one has no name.
	clusterUnknown bool
}

func (in *Input) reach(w *WindowObject) reach {
	if !w.visibleTo(in.Context.Namespace) {
		return reach{}
	}
	s := subject{context: in.Context.Name, namespace: in.Context.Namespace, cluster: in.ClusterName}
	if in.Namespace != nil {
		s.namespaceLabels = in.Namespace.GetLabels()
	}
	filter := func(spec *v1alpha1.ReconcileWindowSpec) reach {
		if spec == nil || spec.AppliesTo == nil {
			return reach{}
		}
		matched, err := appliesTo(spec.AppliesTo, s)
		return reach{
			applies:        matched,
			imposed:        matched && w.kind == v1alpha1.KindClusterReconcileWindow,
			uncertain:      matched && err != nil,
			clusterUnknown: matched && s.cluster == "" && needsClusterName(spec.AppliesTo),
		}
	}
	// Parsing tells whether the spec or the last valid spec is in force. It is slow, so it is done
	// only when their filters disagree about this Context.
	r := filter(w.spec)
	if last := filter(w.lastValid); r != last && w.definition().spec == w.lastValid {
		r = last
	}
	if !r.imposed && in.refersTo(w) {
		return reach{applies: true}
	}
	return r
}

func (in *Input) refersTo(w *WindowObject) bool {
	return slices.ContainsFunc(in.Context.Spec.WindowRefs, func(ref v1alpha1.WindowRef) bool {
		return in.isReferencedBy(w, ref)
	})
}

// isReferencedBy reports whether an entry of spec.windowRefs names or selects the object.
func (in *Input) isReferencedBy(w *WindowObject, ref v1alpha1.WindowRef) bool {
	if cmp.Or(ref.Kind, v1alpha1.KindReconcileWindow) != w.kind {
		return false
	}
	if ref.Selector == nil {
		return ref.Name == w.meta.Name
	}
	selector := in.selectors[ref.Selector]
	if selector == nil {
		var err error
		selector, err = match.Selector(ref.Selector)
		if err != nil {
			selector = labels.Nothing()
		}
		if in.selectors == nil {
			in.selectors = map[*metav1.LabelSelector]labels.Selector{}
		}
		in.selectors[ref.Selector] = selector
	}
	return selector.Matches(labels.Set(w.meta.Labels))
}

// Description is what a window object's status says.
type Description struct {
	// Err says why the spec is unreadable. The other fields then describe the last valid spec, or
	// without one, the windows that can be read.
	Err error
	// Active is true while any window is.
	Active bool
	// NextChange is when Active changes, and Wake when to describe the object again. Each is zero
	// for never.
	NextChange, Wake time.Time
	// Warnings name what is legal in a readable spec but seldom meant.
	Warnings []string
}

// Describe returns the state of a window object, apart from any Context.
func Describe(w *WindowObject, now time.Time) Description {
	d := w.definition()
	// A set of allows is open exactly while any of them is active.
	var asAllows window.Set
	for _, parsed := range d.valid {
		spec := parsed.Spec()
		spec.Kind = "allow"
		if allow, err := window.Parse(spec); err == nil {
			asAllows = append(asAllows, allow)
		}
	}
	state := window.Evaluate(now, asAllows)
	description := Description{
		Err:        w.specErr,
		Active:     state.Open && len(asAllows) > 0,
		NextChange: state.Next,
		Wake:       timing.Earliest(state.Next, state.Recheck),
	}
	if w.specErr != nil {
		return description
	}
	description.Warnings = append(d.valid.Warnings(now), d.warnings()...)
	// Warnings change when a window that happens once begins or ends.
	once := slices.DeleteFunc(slices.Clone(d.valid), func(w *window.Window) bool { return w.Spec().Schedule != "" })
	description.Wake = timing.Earliest(description.Wake, window.NextEdge(now, once))
	return description
}

// DescribeSingle is Describe for a window that somebody has typed into flags or a form. If the spec has
// just that one, the messages leave out its position in a list that they never saw.
func DescribeSingle(spec v1alpha1.ReconcileWindowSpec, now time.Time) Description {
	object := Namespaced(&v1alpha1.ReconcileWindow{Spec: spec})
	description, d := Describe(object, now), object.definition()
	if len(d.entries) != 1 {
		return description
	}
	description.Err = cmp.Or(d.entries[0].err, description.Err)
	if description.Err == nil {
		description.Warnings = append(d.entries[0].window.Warnings(now), d.warnings()...)
	}
	return description
}

// warnings are those about the spec as a whole.
func (d *definition) warnings() (warnings []string) {
	if len(d.valid) == 0 {
		warnings = append(warnings, "there are no windows, so nothing is ever held")
	}
	if len(d.selectors) > 0 && len(d.valid.Blocking(window.Upgrades)) > 0 {
		warnings = append(warnings, upgradesOfObjects)
	}
	return warnings
}

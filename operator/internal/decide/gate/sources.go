package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/pkg/window"
)

const (
	// maxListedWindows is the schema's bound on status.windows.
	maxListedWindows = 64
	// maxListedObjectBytes bounds the selectors in status, which each listed window repeats.
	maxListedObjectBytes = 128 << 10
	// maxNotedObjects keeps status small however many window objects a namespace has.
	maxNotedObjects = 5
)

// windowSource is an object whose windows apply: the Context itself, or a window object.
type windowSource struct {
	definition
	reach
	origin v1alpha1.WindowOrigin
	// replacedErr is the mistake in a spec whose last valid form is used instead.
	replacedErr error
}

func (s *windowSource) String() string {
	if s.origin.Kind == v1alpha1.KindContext {
		return "the Context"
	}
	return s.origin.Kind + " " + s.origin.Name
}

// readSources returns the sources that apply, and records in the verdict what cannot be read.
func (e *evaluation) readSources() []*windowSource {
	overLimit := e.applyWindowLimit()
	sources := e.gather()
	e.verdict.BrokenWindow, e.verdict.Problem = e.brokenWindow(sources), overLimit
	// The window that seems to be missing may be one of those that are not read.
	broken := e.verdict.BrokenWindow
	if broken != nil && broken.Reason == v1alpha1.ReasonWindowNotFound && overLimit != nil {
		e.verdict.BrokenWindow = overLimit
	}
	return sources
}

// gather returns the sources that apply: first those that an admin imposes, then the Context itself,
// then the tenant's window objects.
func (e *evaluation) gather() []*windowSource {
	var imposed, own []*windowSource
	add := func(w *WindowObject) {
		r := e.reach(w)
		if !r.applies {
			return
		}
		s := &windowSource{
			definition: w.definition(),
			reach:      r,
			origin:     v1alpha1.WindowOrigin{Kind: w.kind, Name: w.meta.Name},
		}
		if s.err == nil {
			s.replacedErr = w.specErr
		}
		if !r.imposed {
			own = append(own, s)
			return
		}
		imposed = append(imposed, s)
		// In a cluster that it does not name, the reference would put it into the tenant's set.
		if r.clusterUnknown && e.refersTo(w) {
			own = append(own, &windowSource{
				definition: s.definition,
				reach:      reach{applies: true, clusterUnknown: true},
				origin:     s.origin,
			})
		}
	}
	for i := range e.ClusterWindows {
		add(ClusterScoped(&e.ClusterWindows[i]))
	}
	for i := range e.Windows {
		add(Namespaced(&e.Windows[i]))
	}
	byOrigin := func(a, b *windowSource) int {
		return cmp.Or(cmp.Compare(b.origin.Kind, a.origin.Kind), cmp.Compare(a.origin.Name, b.origin.Name))
	}
	slices.SortFunc(imposed, byOrigin)
	slices.SortFunc(own, byOrigin)
	e.noteMissingClusterName(imposed)

	sources := imposed
	spec := &e.Context.Spec
	if len(spec.Windows) > 0 && e.takesEffect(field("spec.windows"), v1alpha1.PermissionSchedule) {
		sources = append(sources, &windowSource{
			definition: define(&v1alpha1.ReconcileWindowSpec{Windows: spec.Windows}),
			origin:     v1alpha1.WindowOrigin{Kind: v1alpha1.KindContext, Name: e.Context.Name},
		})
	}
	if len(own) > 0 && e.takesEffect(setting{v1alpha1.KindReconcileWindow, own[0].String() + andMore(len(own)-1)},
		v1alpha1.PermissionSchedule) {
		sources = append(sources, own...)
	}
	e.noteReplacedSpecs(sources)
	return sources
}

func (e *evaluation) noteReplacedSpecs(sources []*windowSource) {
	noted := 0
	for _, s := range sources {
		if s.replacedErr != nil && noted < maxNotedObjects {
			e.note("%s is unreadable, so its last valid form applies: %v", s, s.replacedErr)
			noted++
		}
	}
}

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n)
}

// brokenWindow returns the first window that cannot be read, or else the first reference to a
// window that does not exist.
func (e *evaluation) brokenWindow(sources []*windowSource) *conditions.Obstacle {
	// References are checked first so that status says they are ignored, whatever else is wrong.
	broken := e.brokenReference()
	for _, s := range sources {
		if s.err != nil {
			return &conditions.Obstacle{
				Reason:  v1alpha1.ReasonInvalidWindow,
				Message: fmt.Sprintf("the controller stays as it is until a window of %s is corrected: %v", s, s.err),
				ByAdmin: s.imposed,
			}
		}
	}
	return broken
}

func (e *evaluation) brokenReference() *conditions.Obstacle {
	refs := e.Context.Spec.WindowRefs
	if len(refs) == 0 || !e.takesEffect(field("spec.windowRefs"), v1alpha1.PermissionSchedule) {
		return nil
	}
	for i, ref := range refs {
		if _, err := match.Selector(ref.Selector); err != nil {
			return &conditions.Obstacle{
				Reason: v1alpha1.ReasonInvalidWindow,
				Message: fmt.Sprintf("the controller stays as it is until spec.windowRefs[%d] is corrected: %v",
					i, err),
			}
		}
		if ref.Selector == nil && !e.exists(ref) {
			return &conditions.Obstacle{
				Reason: v1alpha1.ReasonWindowNotFound,
				Message: fmt.Sprintf(
					"%s %s does not exist, so the controller stays as it is: create it, or remove spec.windowRefs[%d]",
					cmp.Or(ref.Kind, v1alpha1.KindReconcileWindow), quote(ref.Name), i),
			}
		}
	}
	return nil
}

func (e *evaluation) exists(ref v1alpha1.WindowRef) bool {
	found := func(w *WindowObject) bool { return e.isReferencedBy(w, ref) && w.visibleTo(e.Context.Namespace) }
	for i := range e.Windows {
		if found(Namespaced(&e.Windows[i])) {
			return true
		}
	}
	for i := range e.ClusterWindows {
		if found(ClusterScoped(&e.ClusterWindows[i])) {
			return true
		}
	}
	return false
}

// listWindows fills the verdict's windows, and wakes at the next edge of any, listed or not.
func (e *evaluation) listWindows(sources []*windowSource) {
	var all window.Set
	total, room := 0, maxListedObjectBytes
	for _, s := range sources {
		all = append(all, s.valid...)
		total += len(s.entries)
		size := 0
		if len(s.spec.Objects) > 0 && room >= 0 {
			objects, _ := json.Marshal(s.spec.Objects) // plain strings cannot fail
			size = len(objects)
		}
		for i, parsed := range s.entries[:min(len(s.entries), maxListedWindows-len(e.verdict.Windows))] {
			room -= size
			if room < 0 {
				break
			}
			listed := v1alpha1.AppliedWindow{
				Window:         s.spec.Windows[i],
				Origin:         s.origin,
				Imposed:        s.imposed,
				ClusterUnknown: s.clusterUnknown,
			}
			for _, objects := range s.spec.Objects {
				listed.Objects = append(listed.Objects, *objects.DeepCopy())
			}
			if parsed.err != nil {
				listed.Error = parsed.err.Error()
			} else {
				activity := parsed.window.Activity(e.now)
				listed.Active = activity.Active
				if !activity.Next.IsZero() {
					listed.NextChange = &metav1.Time{Time: activity.Next}
				}
				e.wakeAt(timing.Earliest(activity.Next, activity.Recheck))
			}
			e.verdict.Windows = append(e.verdict.Windows, listed)
		}
	}
	if listed := len(e.verdict.Windows); total > listed {
		e.verdict.UnlistedWindows = int32(total - listed)
		e.note("%d windows apply; status lists the first %d", total, listed)
		e.wakeAt(window.NextEdge(e.now, all))
	}
}

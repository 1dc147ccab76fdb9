package gate

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/pkg/window"
)

const upgradesOfObjects = "a window that blocks Upgrades cannot hold single objects: remove blocks, " +
	"or move it to a window object without objects"

// ObjectWindows are the windows of one window object that holds single objects. Their parts are
// shared with the input, so do not change them.
type ObjectWindows struct {
	Origin    v1alpha1.WindowOrigin
	Imposed   bool
	Selectors []Selector
	Windows   window.Set
	// ClusterUnknown is true if the object names clusters, and this one has no name.
	ClusterUnknown bool
	// RunUntil is the Context's run-until, or zero.
	RunUntil time.Time
}

// Selector is an ObjectSelector that is known to be readable.
type Selector struct {
	v1alpha1.ObjectSelector
	// Labels is its label selector, compiled. It is never nil.
	Labels labels.Selector
}

// Object is what selectors see of a managed object.
type Object struct {
	Group, Kind, Name string
	Labels            map[string]string
}

// Matches reports whether the selector picks the object.
func (s Selector) Matches(o Object) bool {
	if s.Group != o.Group || s.Kind != o.Kind {
		return false
	}
	byName, _ := match.Globs(s.Names, o.Name)
	return byName && s.Labels.Matches(labels.Set(o.Labels))
}

// Held reports whether an object is to carry its kind's marker at now. The windows that select it
// form two sets, the admin's and the tenant's, and both must be open.
func Held(all []ObjectWindows, o Object, now time.Time) bool {
	var imposed, own []part
	var runUntil time.Time
	for _, w := range all {
		if !slices.ContainsFunc(w.Selectors, func(s Selector) bool { return s.Matches(o) }) {
			continue
		}
		p := part{origin: w.Origin, windows: w.Windows, clusterUnknown: w.ClusterUnknown}
		runUntil = w.RunUntil
		if w.Imposed {
			imposed = append(imposed, p)
		} else {
			own = append(own, p)
		}
	}
	return !allOpen(combine(imposed), now, runUntil) || !allOpen(combine(own), now, runUntil)
}

// Holding returns selectors that match every object that is held at now, and the time at which to
// ask again (zero for never). They may match more than that, since another window object's allow can
// free an object, so ask Held about each match.
func Holding(all []ObjectWindows, now time.Time) (selectors []Selector, next time.Time) {
	sets := make([]window.Set, len(all))
	for i, w := range all {
		sets[i] = w.Windows
		if !asOf(w.Windows, now, w.RunUntil).Open(now) {
			selectors = append(selectors, w.Selectors...)
		}
		if w.RunUntil.After(now) {
			next = timing.Earliest(next, w.RunUntil)
		}
	}
	return selectors, timing.Earliest(next, window.NextEdge(now, sets...))
}

// checkObjectWindows keeps what can be honoured of each window object, and reports the rest.
func (e *evaluation) checkObjectWindows(sources []*windowSource) {
	for _, s := range sources {
		if len(s.selectors) == 0 || s.err != nil {
			continue
		}
		if s.origin.Kind == v1alpha1.KindReconcileWindow && e.Class != nil && !e.Class.Spec.ObjectWindows {
			e.refuse(s, "the class does not let tenants' windows select objects: remove it, "+
				"or ask an admin to set objectWindows")
			continue
		}
		held := ObjectWindows{
			Origin:         s.origin,
			Imposed:        s.imposed,
			Windows:        s.valid.Blocking(window.Running),
			ClusterUnknown: s.clusterUnknown,
			RunUntil:       e.runUntil,
		}
		if len(held.Windows) < len(s.valid) {
			e.refuse(s, upgradesOfObjects)
		}
		for _, selector := range s.selectors {
			kind := quote(schema.GroupKind{Group: selector.Group, Kind: selector.Kind}.String())
			switch marker, managed := match.Kind(e.Manages, selector.Group, selector.Kind); {
			case e.Manages == nil || marker != nil:
				held.Selectors = append(held.Selectors, selector)
			case managed:
				e.refuse(s, fmt.Sprintf("the kind %s has no marker: remove it from objects, "+
					"or ask an admin to give it one in the class's manages", kind))
			default:
				e.refuse(s, fmt.Sprintf("the controller does not manage the kind %s: correct its group and kind, "+
					"or narrow appliesTo.contexts", kind))
			}
		}
		if len(held.Selectors) > 0 {
			e.verdict.Objects = append(e.verdict.Objects, held)
		}
	}
}

func (e *evaluation) refuse(s *windowSource, why string) {
	if e.verdict.Problem == nil {
		e.verdict.Problem = &conditions.Obstacle{
			Reason:  v1alpha1.ReasonObjectWindowRefused,
			Message: fmt.Sprintf("%s cannot hold its objects: %s", s, why),
			ByAdmin: s.imposed,
		}
	}
}

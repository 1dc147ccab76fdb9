package marker

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Request is what one Context asks of its namespace's objects.
type Request struct {
	Class   string
	Windows []gate.ObjectWindows
	Manages []v1alpha1.ManagedKind
	// KeepMarkers leaves in place the markers that are set, even once their windows end. It is for a
	// Context that is suspended or whose windows cannot be read.
	KeepMarkers bool
	// RetryToken changes whenever patches that failed should be tried again.
	RetryToken string
}

// Goal is what all the Contexts of a namespace ask of one kind. Deciding for them together keeps a
// marker on an object for as long as any of them wants it.
type Goal struct {
	Kind schema.GroupKind
	// Classes are those that have a window on the kind, active or not, or a mark.
	Classes []string
	// Wanted are the marks that are needed now, and Stale the recorded ones that no longer are.
	Wanted, Stale []record.Mark
	// Selectors together match every object that needs a marker.
	Selectors []gate.Selector
	// Known are the settings of all the marks, wanted or stale.
	Known []Setting
	// Next is when an answer of Desired may change by itself, or zero.
	Next time.Time

	now    time.Time
	active []classWindows
	keep   []Slot
	inputs []any
}

// classWindows are one class's windows on the kind, of which at least one is closed.
type classWindows struct {
	class    string
	windows  []gate.ObjectWindows
	settings []Setting
}

// Goals gives a goal for each kind that a request or a recorded mark names.
func Goals(requests []Request, recorded []record.Mark, now time.Time) map[schema.GroupKind]*Goal {
	goals := map[schema.GroupKind]*Goal{}
	goalOf := func(kind schema.GroupKind, class string) *Goal {
		if goals[kind] == nil {
			goals[kind] = &Goal{Kind: kind, now: now}
		}
		goals[kind].Classes = appendNew(goals[kind].Classes, class)
		return goals[kind]
	}
	for _, request := range requests {
		for kind, windows := range byKind(request.Windows) {
			if marker, _ := match.Kind(request.Manages, kind.Group, kind.Kind); marker != nil {
				goalOf(kind, request.Class).addWindows(request.Class, windows, *marker)
			}
		}
	}
	for _, mark := range recorded {
		keepMarkers := slices.ContainsFunc(requests, func(c Request) bool {
			return c.Class == mark.Class && c.KeepMarkers
		})
		goalOf(mark.GroupKind(), mark.Class).addRecorded(mark, keepMarkers)
	}
	for _, goal := range goals {
		for _, request := range requests {
			if slices.Contains(goal.Classes, request.Class) {
				goal.inputs = append(goal.inputs, request.RetryToken)
			}
		}
	}
	return goals
}

func byKind(all []gate.ObjectWindows) map[schema.GroupKind][]gate.ObjectWindows {
	split := map[schema.GroupKind][]gate.ObjectWindows{}
	for _, windows := range all {
		selectors := map[schema.GroupKind][]gate.Selector{}
		for _, selector := range windows.Selectors {
			kind := schema.GroupKind{Group: selector.Group, Kind: selector.Kind}
			selectors[kind] = append(selectors[kind], selector)
		}
		for kind, ofKind := range selectors {
			windows.Selectors = ofKind
			split[kind] = append(split[kind], windows)
		}
	}
	return split
}

func (g *Goal) addWindows(class string, windows []gate.ObjectWindows, marker v1alpha1.SuspendMarker) {
	selectors, next := gate.Holding(windows, g.now)
	if !next.IsZero() && (g.Next.IsZero() || next.Before(g.Next)) {
		g.Next = next
	}
	if len(selectors) == 0 {
		return
	}
	g.Selectors = append(g.Selectors, selectors...)
	g.Wanted = append(g.Wanted, record.Mark{Class: class, Group: g.Kind.Group, Kind: g.Kind.Kind, Marker: marker})
	g.Known = appendNew(g.Known, Settings(marker)...)
	g.active = append(g.active, classWindows{class, windows, Settings(marker)})
	for _, w := range windows {
		g.inputs = append(g.inputs, w.Imposed, w.ClusterUnknown, w.RunUntil)
		for _, selector := range w.Selectors {
			g.inputs = append(g.inputs, selector.ObjectSelector)
		}
		for _, window := range w.Windows {
			g.inputs = append(g.inputs, window.Spec())
		}
	}
}

func (g *Goal) addRecorded(mark record.Mark, keepMarkers bool) {
	settings := Settings(mark.Marker)
	g.Known = appendNew(g.Known, settings...)
	if keepMarkers {
		g.Wanted = appendNew(g.Wanted, mark)
		for _, setting := range settings {
			g.keep = appendNew(g.keep, setting.Slot)
		}
	} else if !slices.Contains(g.Wanted, mark) {
		g.Stale = append(g.Stale, mark)
	}
}

// ID changes whenever an answer of Desired may have changed. While it stays the same, the caller
// needs to look only at objects that changed.
func (g *Goal) ID() string { return inventory.Hash([]any{g.inputs, g.Wanted, g.Known, g.keep, g.Next}) }

// Desired gives what is asked of one object of the kind.
func (g *Goal) Desired(o *Object) Desired {
	desired := Desired{Known: g.Known, Keep: g.keep}
	// A probe that its controller must leave alone could show nothing.
	if o.Labels[v1alpha1.ProbeLabel] != "" {
		return desired
	}
	for _, h := range g.active {
		if gate.Held(h.windows, g.Subject(o.Name, o.Labels), g.now) {
			desired.Set = append(desired.Set, h.settings...)
		}
	}
	return desired
}

// Subject gives what selectors see of an object of the kind.
func (g *Goal) Subject(name string, labels map[string]string) gate.Object {
	return gate.Object{Group: g.Kind.Group, Kind: g.Kind.Kind, Name: name, Labels: labels}
}

// Clash describes two classes that want different values in one place, or is empty.
func (g *Goal) Clash() string {
	for i, a := range g.active {
		for _, b := range g.active[:i] {
			if x, y := a.settings[0], b.settings[0]; x.Slot == y.Slot && x.Value != y.Value {
				return fmt.Sprintf("the classes %s and %s give the marker of %s different values: "+
					"ask an admin to make their manages agree", b.class, a.class, g.Kind)
			}
		}
	}
	return ""
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

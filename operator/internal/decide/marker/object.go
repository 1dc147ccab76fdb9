// Package marker decides which managed objects carry their kind's suspend marker, and the patch
// that sets it on one object or takes it back. It holds no client and reads no clock.
package marker

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

const (
	// Label finds the objects that have something to restore.
	Label = "stagger.dev/held"
	// NoteAnnotation holds what was there before, as a JSON object by slot, with null for nothing.
	NoteAnnotation = "stagger.dev/held-restore"

	annotationPrefix, fieldPrefix = "annotation:", "field:"
)

// Slot is a place in an object: "annotation:" and a key, or "field:" and a dotted path.
type Slot string

// IsField reports whether the slot lies outside the object's metadata.
func (s Slot) IsField() bool { return strings.HasPrefix(string(s), fieldPrefix) }

func (s Slot) path() []string {
	if field, ok := strings.CutPrefix(string(s), fieldPrefix); ok {
		return strings.Split(field, ".")
	}
	return []string{"metadata", "annotations", strings.TrimPrefix(string(s), annotationPrefix)}
}

// takes reports whether the value has the slot's type. Nil stands for absent.
func (s Slot) takes(value any) bool {
	switch value.(type) {
	case nil:
		return true
	case bool:
		return s.IsField()
	case string:
		return !s.IsField()
	}
	return false
}

// Setting is a slot with the value that a marker gives it.
type Setting struct {
	Slot  Slot
	Value any
}

// Settings gives what a marker consists of.
func Settings(m v1alpha1.SuspendMarker) []Setting {
	if m.Field != "" {
		return []Setting{{Slot(fieldPrefix + m.Field), true}}
	}
	settings := []Setting{{Slot(annotationPrefix + m.Annotation), cmp.Or(m.Value, "true")}}
	if m.Annotation == v1alpha1.SuspendAnnotation {
		// A suspend-until that is left from an earlier suspension would make this one count as expired.
		settings = append(settings, Setting{annotationPrefix + v1alpha1.SuspendUntilAnnotation, nil})
	}
	return settings
}

// Object is all that is kept of a managed object.
type Object struct {
	Name, ResourceVersion string
	Labels                map[string]string

	note   string
	values map[Slot]any
}

// wrongType stands for a value that is not of its slot's type, or is under something that is no object.
type wrongType struct{}

// Read reduces an object to the slots of the settings. Fields need it to be unstructured.
func Read(object metav1.Object, known []Setting) *Object {
	annotations := object.GetAnnotations()
	o := &Object{
		Name: object.GetName(), ResourceVersion: object.GetResourceVersion(), Labels: object.GetLabels(),
		note: annotations[NoteAnnotation], values: map[Slot]any{},
	}
	whole, _ := object.(*unstructured.Unstructured)
	for _, setting := range known {
		slot := setting.Slot
		if key, ok := strings.CutPrefix(string(slot), annotationPrefix); ok {
			if value, set := annotations[key]; set {
				o.values[slot] = value
			}
			continue
		}
		value, _, err := unstructured.NestedFieldNoCopy(whole.Object, slot.path()...)
		o.values[slot] = value
		if err != nil || !slot.takes(value) {
			o.values[slot] = wrongType{}
		}
	}
	return o
}

// IsLabelled reports whether the object carries Label.
func (o *Object) IsLabelled() bool {
	_, labelled := o.Labels[Label]
	return labelled
}

// Has reports whether the object has a setting's value.
func (o *Object) Has(setting Setting) bool { return o.values[setting.Slot] == setting.Value }

package marker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Desired is what is asked of one object.
type Desired struct {
	// Known are the settings that Stagger may have made. No other slot is ever written, whatever
	// the object's note says, since whoever may edit the object may edit that too.
	Known []Setting
	// Set are the known settings that the object should have now. The first for a slot counts.
	Set []Setting
	// Keep are slots that are not to be restored yet.
	Keep []Slot
}

// Patch is a JSON merge patch that applies only to the version of the object that it was made for.
type Patch struct {
	Body []byte
	// Restores is true if the patch removes a marker, or Stagger's note of one.
	Restores bool
}

// Decide gives the patch that an object needs, or nil. The marker, the note of what it replaces and
// the label are written in one patch, so a crash cannot leave one without the others.
func Decide(o *Object, desired Desired) (*Patch, error) {
	body, earlier, restores := map[string]any{}, o.earlier(desired.Known), false
	var err error
	put := func(value any, path ...string) {
		if err == nil {
			err = unstructured.SetNestedField(body, value, path...)
		}
	}

	held := map[Slot]bool{}
	for _, setting := range desired.Set {
		slot, current := setting.Slot, o.values[setting.Slot]
		first := !held[slot]
		held[slot] = true
		if !first || current == setting.Value {
			continue // a marker that the user set gets no note, and so stays
		}
		if !slot.takes(current) {
			return nil, fmt.Errorf("%s is not a boolean", strings.Join(slot.path(), "."))
		}
		if _, noted := earlier[slot]; !noted {
			earlier[slot] = current
		}
		put(setting.Value, slot.path()...)
	}
	for slot, value := range earlier {
		if held[slot] || slices.Contains(desired.Keep, slot) {
			continue
		}
		// Any other value was written by somebody else since, and is newer than the noted one.
		if slices.Contains(desired.Known, Setting{slot, o.values[slot]}) {
			put(value, slot.path()...)
		}
		delete(earlier, slot)
		restores = true
	}

	var label, note any
	if len(earlier) > 0 {
		encoded, err := json.Marshal(earlier)
		if err != nil {
			return nil, err
		}
		label, note = "true", string(encoded)
	}
	if text, _ := note.(string); err == nil && len(body) == 0 && text == o.note && o.IsLabelled() == (label != nil) {
		return nil, nil
	}
	put(label, "metadata", "labels", Label)
	put(note, "metadata", "annotations", NoteAnnotation)
	put(o.ResourceVersion, "metadata", "resourceVersion")
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(body)
	return &Patch{Body: encoded, Restores: restores}, err
}

// earlier returns the values that the markers replaced, from the object's note. Unknown slots are left out.
func (o *Object) earlier(known []Setting) map[Slot]any {
	var noted map[Slot]any
	readable := json.Unmarshal([]byte(o.note), &noted) == nil
	earlier := map[Slot]any{}
	for _, setting := range known {
		switch value, found := noted[setting.Slot]; {
		case readable && found && setting.Slot.takes(value):
			earlier[setting.Slot] = value
		case readable && found,
			!readable && o.IsLabelled() && setting.Value != nil && o.values[setting.Slot] == setting.Value:
			// The earlier value is lost. Removing the marker is better than leaving the object suspended for ever.
			earlier[setting.Slot] = nil
		}
	}
	return earlier
}

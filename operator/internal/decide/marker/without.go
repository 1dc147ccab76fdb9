package marker

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Without gives an object's labels, annotations and other fields as they would be if no object window
// had ever marked it, and reports whether one does now. Status and the rest of metadata are left out.
func Without(whole *unstructured.Unstructured, known []Setting) (content map[string]any, held bool) {
	content = maps.Clone(whole.Object)
	delete(content, "apiVersion") // the version that a kind is read in may change
	delete(content, "status")
	metadata, _ := whole.Object["metadata"].(map[string]any)
	content["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}

	if o := Read(whole, known); o.IsLabelled() || o.note != "" {
		content, held = runtime.DeepCopyJSON(content), true
		for slot, value := range o.earlier(known) {
			// Any other value was written by somebody else since.
			if !slices.Contains(known, Setting{slot, o.values[slot]}) {
				continue
			}
			unstructured.RemoveNestedField(content, slot.path()...)
			if value != nil {
				// It fails only under a field that is no object.
				_ = unstructured.SetNestedField(content, value, slot.path()...)
			}
		}
		unstructured.RemoveNestedField(content, "metadata", "labels", Label)
		unstructured.RemoveNestedField(content, "metadata", "annotations", NoteAnnotation)
	}
	// A marker creates the maps above it, and they stay when it goes.
	content = dropEmpty(content, "metadata", "labels")
	content = dropEmpty(content, "metadata", "annotations")
	for _, setting := range known {
		path := setting.Slot.path()
		content = dropEmpty(content, path[:len(path)-1]...)
	}
	return content, held
}

// dropEmpty gives a copy without the empty maps along a path.
func dropEmpty(fields map[string]any, path ...string) map[string]any {
	if len(path) == 0 {
		return fields
	}
	child, isMap := fields[path[0]].(map[string]any)
	if !isMap && fields[path[0]] != nil {
		return fields
	}
	fields = maps.Clone(fields)
	child = dropEmpty(child, path[1:]...)
	if len(child) == 0 {
		delete(fields, path[0])
	} else {
		fields[path[0]] = child
	}
	return fields
}

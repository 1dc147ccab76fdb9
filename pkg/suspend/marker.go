package suspend

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	recordAnnotation = "stagger.dev/suspended-by"
	inheritedReason  = "its parent is suspended; see " + recordAnnotation
)

// A marker is the set of fields that suspends a child. In its values, nil stands for absent.
type marker struct {
	paths    [][]string
	held     []any
	isActive func(*unstructured.Unstructured, time.Time) bool
}

func markerFor(field string) marker {
	if field != "" {
		path := strings.Split(field, ".")
		return marker{
			paths: [][]string{path},
			held:  []any{true},
			isActive: func(obj *unstructured.Unstructured, _ time.Time) bool {
				active, _, _ := unstructured.NestedBool(obj.Object, path...)
				return active
			},
		}
	}
	return marker{
		paths: [][]string{
			annotationPath(Annotation),
			annotationPath(Annotation + reasonSuffix),
			annotationPath(Annotation + untilSuffix),
		},
		held: []any{"true", inheritedReason, nil},
		isActive: func(obj *unstructured.Unstructured, now time.Time) bool {
			return Read(obj.GetAnnotations(), Annotation, now).Active
		},
	}
}

func (m marker) read(obj *unstructured.Unstructured) []any {
	values := make([]any, len(m.paths))
	for i, path := range m.paths {
		values[i], _, _ = unstructured.NestedFieldCopy(obj.Object, path...) // A path that is blocked fails in write.
	}
	return values
}

func (m marker) write(obj *unstructured.Unstructured, values []any) error {
	for i, path := range m.paths {
		if values[i] == nil {
			unstructured.RemoveNestedField(obj.Object, path...)
		} else if err := unstructured.SetNestedField(obj.Object, values[i], path...); err != nil {
			return err
		}
	}
	return nil
}

// isUntouched reports whether the child still shows exactly what hold wrote.
func (m marker) isUntouched(obj *unstructured.Unstructured) bool {
	return reflect.DeepEqual(m.read(obj), m.held)
}

// A record lives on the child, so that it is written in the same request as the marker.
type record struct {
	Parents  []string `json:"parents"`
	Previous []any    `json:"previous"`
}

// readRecord takes a damaged record for none, which leaves the marker to whoever damaged it.
func readRecord(obj *unstructured.Unstructured, m marker) (record, bool) {
	var r record
	if json.Unmarshal([]byte(obj.GetAnnotations()[recordAnnotation]), &r) != nil || len(r.Previous) != len(m.paths) {
		return record{}, false
	}
	return r, true
}

func writeRecord(obj *unstructured.Unstructured, r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", recordAnnotation, err)
	}
	setAnnotation(obj, recordAnnotation, string(text))
	return nil
}

// hold suspends obj on behalf of parent, unless somebody else has suspended it.
func hold(obj *unstructured.Unstructured, m marker, parent string, now time.Time) error {
	r, recorded := readRecord(obj, m)
	switch {
	case !m.isActive(obj, now):
		r.Previous = m.read(obj)
		if err := m.write(obj, m.held); err != nil {
			return err
		}
	case !recorded:
		return nil
	}
	if !slices.Contains(r.Parents, parent) {
		r.Parents = append(r.Parents, parent)
	}
	return writeRecord(obj, r)
}

// release undoes hold. A marker that somebody has edited since is theirs, and stays.
func release(obj *unstructured.Unstructured, m marker, parent string) error {
	r, _ := readRecord(obj, m)
	if !slices.Contains(r.Parents, parent) {
		return nil
	}
	r.Parents = slices.DeleteFunc(r.Parents, func(p string) bool { return p == parent })
	if len(r.Parents) > 0 {
		return writeRecord(obj, r)
	}
	unstructured.RemoveNestedField(obj.Object, annotationPath(recordAnnotation)...)
	if !m.isUntouched(obj) {
		return nil
	}
	return m.write(obj, r.Previous)
}

func annotationPath(key string) []string { return []string{"metadata", "annotations", key} }

func setAnnotation(obj *unstructured.Unstructured, key, value string) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	obj.SetAnnotations(annotations)
}

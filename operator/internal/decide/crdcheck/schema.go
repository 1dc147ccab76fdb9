package crdcheck

import (
	"cmp"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

type schema = apiextensionsv1.JSONSchemaProps

// anything stands for the values that a schema keeps without describing them.
var anything = &schema{XPreserveUnknownFields: new(true), Nullable: true}

// walk compares two schemas node by node.
type walk struct {
	id, version string
	changes     []Change
}

func compareSchemas(id string, was, is *version) []Change {
	w := walk{id: id, version: was.Name}
	w.node(nil, rootOf(was), rootOf(is))
	return w.changes
}

func rootOf(v *version) *schema {
	if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
		return anything
	}
	return v.Schema.OpenAPIV3Schema
}

// finding is a change of one field.
type finding struct {
	kind Type
	// tag ends the ID, and what ends a sentence about the field.
	tag, what string
}

// report records a change of field, which harms an object if any value at the path at does.
func (w *walk) report(field fieldPath, f finding, at fieldPath, harms func(any) bool) {
	name := field.String()
	subject := cmp.Or(name, "the object")
	cure := fmt.Sprintf("change %s to fit in the objects concerned", subject)
	switch f.kind {
	case FieldRemoved:
		cure = fmt.Sprintf("remove %s from the objects that set it", subject)
	case FieldRequired:
		cure = fmt.Sprintf("set %s in the objects that lack it", subject)
	default:
	}
	w.changes = append(w.changes, Change{
		ID: fmt.Sprintf("%s/%s:%s", w.id, cmp.Or(name, "."), f.tag), Version: w.version, Field: name, Type: f.kind,
		Message: subject + " " + f.what, Cure: cure,
		breaks: func(object map[string]any) bool { return at.reaches(object, harms) },
	})
}

func present(any) bool { return true }

func (w *walk) node(path fieldPath, was, is *schema) {
	switch {
	case was == nil || is == anything:
		return
	case is == nil:
		w.report(path, finding{FieldRemoved, "removed", "is removed"}, path, present)
		return
	}
	if was.Nullable && !is.Nullable {
		w.report(path, finding{FieldNarrowed, "narrowed-nullable", "can no longer be null"}, path,
			func(v any) bool { return v == nil })
	}
	if !holdsType(is, was) {
		what := fmt.Sprintf("changes its type from %s to %s", typeName(was), typeName(is))
		w.report(path, finding{FieldRetyped, "retyped", what}, path, doesNotFit(is, len(path) == 0))
		return
	}
	for _, n := range narrowings(was, is, len(path) == 0) {
		w.report(path, finding{FieldNarrowed, "narrowed-" + n.keyword, n.what}, path, n.harms)
	}
	w.required(path, was, is)
	switch was.Type {
	case "array":
		w.node(path.then(step{items: true}), itemsOf(was), itemsOf(is))
	case "object", "":
		if !was.XIntOrString {
			w.fields(path, was, is)
		}
	}
}

func (w *walk) required(path fieldPath, was, is *schema) {
	for _, key := range slices.Compact(slices.Sorted(slices.Values(is.Required))) {
		// The API server fills in a default whenever it reads an object.
		defaulted := is.Properties[key].Default != nil
		if defaulted || slices.Contains(was.Required, key) {
			continue
		}
		w.report(path.then(step{key: key}), finding{FieldRequired, "required", "becomes required"},
			path, func(v any) bool {
				fields, isObject := v.(map[string]any)
				_, found := fields[key]
				return isObject && !found
			})
	}
}

func (w *walk) fields(path fieldPath, was, is *schema) {
	// A resource keeps these three whatever its schema says.
	implicit := func(key string) bool {
		return (len(path) == 0 || is.XEmbeddedResource) && (key == "apiVersion" || key == "kind" || key == "metadata")
	}
	for key := range was.Properties {
		if _, kept := is.Properties[key]; kept || !implicit(key) {
			w.node(path.then(step{key: key}), fieldOf(was, key), fieldOf(is, key))
		}
	}
	for key, added := range is.Properties {
		if _, existed := was.Properties[key]; existed {
			continue
		}
		before := unnamedOf(was)
		if implicit(key) {
			before = &schema{Type: added.Type}
		}
		w.node(path.then(step{key: key}), before, &added)
	}
	unnamed := path.then(step{named: func(key string) bool {
		_, before := was.Properties[key]
		_, after := is.Properties[key]
		return before || after || implicit(key)
	}})
	if unnamedOf(was) == anything && unnamedOf(is) == nil {
		w.report(path, finding{FieldNarrowed, "narrowed-unknown-fields", "no longer keeps unknown fields"},
			unnamed, present)
		return
	}
	w.node(unnamed, unnamedOf(was), unnamedOf(is))
}

func fieldOf(s *schema, key string) *schema {
	if field, found := s.Properties[key]; found {
		return &field
	}
	return unnamedOf(s)
}

// unnamedOf returns the schema of the keys that s does not name, or nil if they are pruned.
func unnamedOf(s *schema) *schema {
	switch more := s.AdditionalProperties; {
	case more != nil && more.Schema != nil:
		return more.Schema
	case more != nil && more.Allows, ptr.Deref(s.XPreserveUnknownFields, false):
		return anything
	}
	return nil
}

func itemsOf(s *schema) *schema {
	if s.Items == nil || s.Items.Schema == nil {
		return anything
	}
	items := *s.Items.Schema
	if ptr.Deref(s.XPreserveUnknownFields, false) {
		// Pruning passes this on from a list to its items.
		items.XPreserveUnknownFields = s.XPreserveUnknownFields
	}
	return &items
}

// holdsType reports whether every value of was's type also has is's type.
func holdsType(is, was *schema) bool {
	switch from, to := typeName(was), typeName(is); to {
	case from, "any":
		return true
	case "number":
		return from == "integer"
	case "int-or-string":
		return from == "integer" || from == "string"
	}
	return false
}

func typeName(s *schema) string {
	if s.XIntOrString {
		return "int-or-string"
	}
	return cmp.Or(s.Type, "any")
}

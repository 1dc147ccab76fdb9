package yamldoc

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

// shapeOf returns the type that says what a value looks like in JSON, or nil where the type does
// not say: an interface, or one that decodes itself, such as a quantity.
func shapeOf(t reflect.Type) reflect.Type {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.Kind() == reflect.Interface || reflect.PointerTo(t).Implements(unmarshaler) {
		return nil
	}
	return t
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || (t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8)
}

func nodeKindFor(t reflect.Type) (kind yaml.Kind, name string) {
	switch {
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return yaml.MappingNode, `keys and values ("key: value")`
	case t.Kind() == reflect.Slice && !isText(t):
		return yaml.SequenceNode, `a list ("- item")`
	default:
		return yaml.ScalarNode, "a single value"
	}
}

// structFields maps the JSON names of a struct's fields to their types.
type structFields map[string]reflect.Type

var fieldsByType sync.Map

func fieldsOf(t reflect.Type) structFields {
	if cached, ok := fieldsByType.Load(t); ok {
		return cached.(structFields)
	}
	fields := structFields{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

func (f structFields) inOtherCase(key string) string {
	for name := range f {
		if strings.EqualFold(name, key) {
			return name
		}
	}
	return ""
}

func (f structFields) String() string {
	return strings.Join(slices.Sorted(maps.Keys(f)), ", ")
}

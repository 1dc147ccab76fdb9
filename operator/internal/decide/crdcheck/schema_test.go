package crdcheck_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
)

const widgets = "widgets.example.stagger.dev"

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func widgetCRD(t *testing.T, versions ...string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	return decode[*apiextensionsv1.CustomResourceDefinition](t,
		"metadata: {name: "+widgets+"}\nspec: {group: example.stagger.dev, scope: Namespaced, versions: ["+
			strings.Join(versions, ",")+"]}")
}

func withSpec(version, spec string) string {
	return "{" + version + ", schema: {openAPIV3Schema: {type: object, properties: {spec: " + spec + "}}}}"
}

func ids(changes []crdcheck.Change) []string {
	var ids []string
	for _, c := range changes {
		ids = append(ids, strings.TrimPrefix(c.ID, c.CRD))
	}
	return ids
}

const (
	stored   = "name: v1, served: true, storage: true"
	keepsAll = "x-kubernetes-preserve-unknown-fields: true"
	strs     = "type: array, items: {type: string}"
	pairs    = "type: array, items: {type: object, properties: {a: {type: string}, b: {type: string}}}"
	hasA     = "type: object, properties: {a: {type: string}}"
)

func TestHarmfulSchemaChanges(t *testing.T) {
	for _, c := range []struct{ was, is, id, broken, safe string }{
		{hasA, "type: object", "spec.a:removed", "{a: x}", "{}"},
		{pairs, "type: array, items: {" + hasA + "}", "spec[*].b:removed", "[{a: x}, {b: x}]", "[{a: x}]"},
		{"type: object, additionalProperties: {type: string}", hasA, "spec.*:removed", "{b: x}", "{a: x}"},
		{
			"type: object, additionalProperties: {type: string}",
			"type: object, additionalProperties: {type: integer}",
			"spec.*:retyped",
			"{b: x}",
			"{}",
		},
		{"type: number", "type: integer", "spec:retyped", "1.5", "2"},
		{"x-kubernetes-int-or-string: true", "type: integer", "spec:retyped", "5%", "5"},
		{keepsAll, hasA, "spec:retyped", "{b: x}", "{a: x}"},
		{
			"type: object, " + keepsAll,
			"type: object, properties: {a: {type: string, nullable: true}}, " + keepsAll,
			"spec.a:retyped",
			"{a: 1}",
			"{a: x, b: 1}",
		},
		{hasA + ", " + keepsAll, hasA, "spec:narrowed-unknown-fields", "{b: x}", "{a: x}"},
		{pairs + ", " + keepsAll, pairs, "spec[*]:narrowed-unknown-fields", "[{c: x}]", "[{a: x}]"},
		{hasA, hasA + ", required: [a]", "spec.a:required", "{}", "{a: x}"},
		{"type: string, nullable: true", "type: string", "spec:narrowed-nullable", "null", "x"},
		{"type: string", "type: string, enum: [a]", "spec:narrowed-enum", "b", "a"},
		{"type: string, enum: [a, b]", "type: string, enum: [a, c]", "spec:narrowed-enum", "b", "a"},
		{"type: integer, enum: [1, 2]", "type: integer, enum: [1]", "spec:narrowed-enum", "2", "1"},
		{"type: integer, maximum: 9", "type: integer, maximum: 5", "spec:narrowed-maximum", "6", "5"},
		{
			"type: integer, minimum: 0",
			"type: integer, minimum: 0, exclusiveMinimum: true",
			"spec:narrowed-minimum",
			"0",
			"1",
		},
		{"type: integer, multipleOf: 2", "type: integer, multipleOf: 4", "spec:narrowed-multipleOf", "6", "8"},
		{"type: string", "type: string, maxLength: 1", "spec:narrowed-maxLength", "ab", "a"},
		{"type: string", "type: string, minLength: 2", "spec:narrowed-minLength", "a", "ab"},
		{strs, strs + ", maxItems: 1", "spec:narrowed-maxItems", "[a, b]", "[a]"},
		{strs, strs + ", minItems: 1", "spec:narrowed-minItems", "[]", "[a]"},
		{hasA, hasA + ", maxProperties: 0", "spec:narrowed-maxProperties", "{a: x}", "{}"},
		{hasA, hasA + ", minProperties: 1", "spec:narrowed-minProperties", "{}", "{a: x}"},
		{"type: string, pattern: '^[ab]$'", "type: string, pattern: '^a$'", "spec:narrowed-pattern", "b", "a"},
		{"type: string", "type: string, format: ipv4", "spec:narrowed-format", "x", "192.0.2.1"},
		{"type: integer, format: int64", "type: integer, format: int32", "spec:narrowed-format", "5000000000", "5"},
		{strs, strs + ", x-kubernetes-list-type: set", "spec:narrowed-list-type", "[a, a]", "[a, b]"},
		{
			pairs + ", x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a, b]",
			pairs + ", x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a]",
			"spec:narrowed-list-type",
			"[{a: x, b: p}, {a: x, b: q}]",
			"[{a: x}, {a: z}]",
		},
		{hasA, hasA + ", oneOf: [{required: [a]}]", "spec:narrowed-oneOf", "{}", "{a: x}"},
		{hasA, hasA + ", anyOf: [{required: [a]}]", "spec:narrowed-anyOf", "{}", "{a: x}"},
		{hasA, hasA + ", allOf: [{required: [a]}]", "spec:narrowed-allOf", "{}", "{a: x}"},
		{hasA, hasA + ", not: {required: [a]}", "spec:narrowed-not", "{a: x}", "{}"},
		{
			"type: object, " + keepsAll,
			"type: object, x-kubernetes-embedded-resource: true, " + keepsAll,
			"spec:narrowed-embedded-resource",
			"{}",
			"{apiVersion: v1, kind: Pod}",
		},
		{
			hasA,
			hasA + `, x-kubernetes-validations: [{rule: "self.a.size() < 2"}, {rule: "self == oldSelf"}]`,
			"spec:narrowed-rules",
			"{a: xx}",
			"{a: x}",
		},
		// A rule that the object already fails is not the new rule's doing.
		{`type: object, properties: {a: {type: string, x-kubernetes-validations: [{rule: "self == 'z'"}]}}`,
			`type: object, properties: {a: {type: string, x-kubernetes-validations: [{rule: "self == 'z'"}]}}, ` +
				`x-kubernetes-validations: [{rule: "has(self.a)"}]`,
			"spec:narrowed-rules", "{}", "{a: x}"},
	} {
		t.Run(c.id, func(t *testing.T) {
			changes := crdcheck.Compare(widgetCRD(t, withSpec(stored, "{"+c.was+"}")),
				widgetCRD(t, withSpec(stored, "{"+c.is+"}")))
			if got := ids(changes); !slices.Equal(got, []string{"/v1/" + c.id}) {
				t.Fatalf("got %v", got)
			}
			change := changes[0]
			if !strings.Contains(change.Message, change.Field) || change.Cure == "" || change.Impossible() {
				t.Errorf("badly described: %+v", change)
			}
			broken := decode[map[string]any](t, "spec: "+c.broken)
			before := runtime.DeepCopyJSON(broken)
			if !change.Breaks(broken) {
				t.Errorf("%s should break", c.broken)
			}
			if !reflect.DeepEqual(broken, before) {
				t.Errorf("Breaks changed the object to %v", broken)
			}
			if change.Breaks(decode[map[string]any](t, "spec: "+c.safe)) || change.Breaks(map[string]any{}) {
				t.Errorf("neither %s nor an object without the field should break", c.safe)
			}
		})
	}
}

func TestHarmlessSchemaChanges(t *testing.T) {
	for _, c := range [][2]string{
		{"type: object", hasA},
		{"type: object", "type: object, properties: {new: {" + hasA + ", required: [a]}}"},
		{hasA + ", required: [a]", hasA},
		{hasA, "type: object, properties: {a: {type: string, default: x}}, required: [a]"},
		{hasA, "type: object, " + keepsAll},
		{hasA, "type: object, additionalProperties: {type: string}"},
		{pairs, keepsAll},
		{keepsAll, keepsAll + ", description: new"},
		{"type: integer", "type: number"},
		{"type: integer, format: int32", "type: integer, format: int64"},
		{"type: string", "x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]"},
		{"type: string, enum: [a]", "type: string, enum: [b, a], nullable: true"},
		{"type: string, enum: [a], pattern: a, maxLength: 1", "type: string, maxLength: 2, minLength: 0"},
		{
			"type: integer, minimum: 1, multipleOf: 4",
			"type: integer, minimum: 0, exclusiveMinimum: true, multipleOf: 2",
		},
		{strs + ", x-kubernetes-list-type: set", strs + ", x-kubernetes-list-type: atomic"},
		{
			hasA + ", x-kubernetes-validations: [{rule: has(self.a)}]",
			hasA + ", x-kubernetes-validations: [{rule: has(self.a), message: new}]",
		},
	} {
		got := ids(crdcheck.Compare(widgetCRD(t, withSpec(stored, "{"+c[0]+"}")),
			widgetCRD(t, withSpec(stored, "{"+c[1]+"}"))))
		if got != nil {
			t.Errorf("from {%s} to {%s}: got %v", c[0], c[1], got)
		}
	}
}

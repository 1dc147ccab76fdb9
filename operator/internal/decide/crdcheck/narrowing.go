package crdcheck

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

// narrowing is one keyword of a node that admits less than it did. Each is judged by a schema
// that has that keyword alone, so that accepting one change accepts no other.
type narrowing struct {
	keyword, what string
	harms         func(value any) bool
}

func narrowings(was, is *schema, isRoot bool) []narrowing {
	var found []narrowing
	add := func(narrower bool, keyword string, alone schema, format string, args ...any) {
		if narrower {
			alone.Type = is.Type
			found = append(found, narrowing{keyword, fmt.Sprintf(format, args...), violates(alone)})
		}
	}
	if is.Maximum != nil {
		add(was.Maximum == nil || *is.Maximum < *was.Maximum ||
			*is.Maximum == *was.Maximum && is.ExclusiveMaximum && !was.ExclusiveMaximum,
			"maximum", schema{Maximum: is.Maximum, ExclusiveMaximum: is.ExclusiveMaximum}, "must be %s %v",
			either(is.ExclusiveMaximum, "below", "at most"), *is.Maximum)
	}
	if is.Minimum != nil {
		add(was.Minimum == nil || *is.Minimum > *was.Minimum ||
			*is.Minimum == *was.Minimum && is.ExclusiveMinimum && !was.ExclusiveMinimum,
			"minimum", schema{Minimum: is.Minimum, ExclusiveMinimum: is.ExclusiveMinimum}, "must be %s %v",
			either(is.ExclusiveMinimum, "above", "at least"), *is.Minimum)
	}
	if is.MultipleOf != nil {
		add(was.MultipleOf == nil || math.Mod(*was.MultipleOf, *is.MultipleOf) != 0, "multipleOf",
			schema{MultipleOf: is.MultipleOf}, "must be a multiple of %v", *is.MultipleOf)
	}
	atMost := func(keyword string, was, is *int64, alone schema, unit string) {
		if is != nil {
			add(*is < ptr.Deref(was, math.MaxInt64), keyword, alone, "may have at most %d %s", *is, unit)
		}
	}
	atLeast := func(keyword string, was, is *int64, alone schema, unit string) {
		if is != nil {
			add(*is > ptr.Deref(was, 0), keyword, alone, "must have at least %d %s", *is, unit)
		}
	}
	atMost("maxLength", was.MaxLength, is.MaxLength, schema{MaxLength: is.MaxLength}, "characters")
	atMost("maxItems", was.MaxItems, is.MaxItems, schema{MaxItems: is.MaxItems}, "items")
	atMost("maxProperties", was.MaxProperties, is.MaxProperties, schema{MaxProperties: is.MaxProperties}, "keys")
	atLeast("minLength", was.MinLength, is.MinLength, schema{MinLength: is.MinLength}, "characters")
	atLeast("minItems", was.MinItems, is.MinItems, schema{MinItems: is.MinItems}, "items")
	atLeast("minProperties", was.MinProperties, is.MinProperties, schema{MinProperties: is.MinProperties}, "keys")

	if is.Pattern != "" {
		add(is.Pattern != was.Pattern, "pattern", schema{Pattern: is.Pattern},
			"must match the pattern %.128q", is.Pattern)
	}
	// The widest formats of their types refuse nothing.
	if is.Format != "" && is.Format != "int64" && is.Format != "double" {
		add(is.Format != was.Format, "format", schema{Format: is.Format}, "must have the format %.32q", is.Format)
	}
	if len(is.Enum) > 0 {
		lost := without(was.Enum, is.Enum, func(a, b apiextensionsv1.JSON) bool { return bytes.Equal(a.Raw, b.Raw) })
		add(len(was.Enum) == 0, "enum", schema{Enum: is.Enum}, "must be one of %.128s", joinJSON(is.Enum))
		add(len(lost) > 0, "enum", schema{Enum: is.Enum}, "can no longer be %.128s", joinJSON(lost))
	}

	const differs = "has a new or changed %s"
	add(len(without(is.AllOf, was.AllOf, same)) > 0, "allOf", schema{AllOf: is.AllOf}, differs, "allOf")
	// An int-or-string's anyOf only spells out its type.
	add(len(is.AnyOf) > 0 && !is.XIntOrString && (len(was.AnyOf) == 0 || len(without(was.AnyOf, is.AnyOf, same)) > 0),
		"anyOf", schema{AnyOf: is.AnyOf}, differs, "anyOf")
	add(len(is.OneOf) > 0 && !same(was.OneOf, is.OneOf), "oneOf", schema{OneOf: is.OneOf}, differs, "oneOf")
	add(is.Not != nil && !same(was.Not, is.Not), "not", schema{Not: is.Not}, differs, "not")
	add(is.XEmbeddedResource && !was.XEmbeddedResource, "embedded-resource",
		schema{Required: []string{"apiVersion", "kind"}}, "must be a resource with apiVersion and kind")

	return append(found, extensionNarrowings(was, is, isRoot)...)
}

func extensionNarrowings(was, is *schema, isRoot bool) []narrowing {
	var found []narrowing
	listType := ptr.Deref(is.XListType, "atomic")
	// More keys tell more items apart, so only a lost key narrows a map.
	lostKey := slices.ContainsFunc(was.XListMapKeys, func(key string) bool {
		return !slices.Contains(is.XListMapKeys, key)
	})
	if listType != "atomic" && (listType != ptr.Deref(was.XListType, "atomic") || lostKey) {
		what := "may hold no item twice"
		if listType == "map" {
			what = "may hold no two items with the same " + strings.Join(is.XListMapKeys, " and ")
		}
		found = append(found, narrowing{"list-type", what, hasDuplicates(is)})
	}
	rules := without(is.XValidations, was.XValidations, func(a, b apiextensionsv1.ValidationRule) bool {
		return a.Rule == b.Rule && ptr.Equal(a.OptionalOldSelf, b.OptionalOldSelf)
	})
	if len(rules) > 0 {
		what := fmt.Sprintf("must satisfy the new rule %.128q", rules[0].Rule)
		if len(rules) > 1 {
			what += fmt.Sprintf(" and %d more", len(rules)-1)
		}
		found = append(found, narrowing{"rules", what, failsRules(is, rules, isRoot)})
	}
	return found
}

// without returns the items of all that are not in other.
func without[T any](all, other []T, equal func(a, b T) bool) []T {
	var rest []T
	for _, item := range all {
		if !slices.ContainsFunc(other, func(o T) bool { return equal(item, o) }) {
			rest = append(rest, item)
		}
	}
	return rest
}

func same[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func joinJSON(values []apiextensionsv1.JSON) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = string(v.Raw)
	}
	return strings.Join(texts, ", ")
}

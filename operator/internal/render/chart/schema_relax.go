package chart

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// relaxAround keeps a schema from refusing values because of the outside documents that it refers
// to. Each of those allows everything, which under a keyword such as not or oneOf would refuse what
// the real document lets pass. It returns where the schema refers to each.
func relaxAround(root *jsonschema.Schema, outside map[string]bool) (referrers map[string][]string) {
	parents := map[*jsonschema.Schema][]*jsonschema.Schema{root: nil}
	for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
		for _, child := range subschemas(queue[0]) {
			if _, seen := parents[child]; !seen {
				queue = append(queue, child)
			}
			parents[child] = append(parents[child], queue[0])
		}
	}

	// A schema is partial if it leads to an outside document.
	partial, referrers := map[*jsonschema.Schema]bool{}, map[string][]string{}
	var mark func(*jsonschema.Schema)
	mark = func(s *jsonschema.Schema) {
		if !partial[s] {
			partial[s] = true
			for _, parent := range parents[s] {
				mark(parent)
			}
		}
	}
	for s := range parents {
		if address := strings.TrimSuffix(s.Location, "#"); outside[address] {
			mark(s)
			for _, parent := range parents[s] {
				referrers[address] = append(referrers[address], parent.Location)
			}
		}
	}
	for s := range partial {
		relax(s, func(candidates ...*jsonschema.Schema) bool {
			return slices.ContainsFunc(candidates, func(candidate *jsonschema.Schema) bool {
				return partial[candidate]
			})
		})
	}
	return referrers
}

// relax drops each keyword that can fail because a subschema has passed, or has not looked at a value.
func relax(s *jsonschema.Schema, anyPartial func(...*jsonschema.Schema) bool) {
	if anyPartial(inPlace(s)...) {
		s.UnevaluatedProperties, s.UnevaluatedItems = nil, nil
	}
	if anyPartial(s.Not) {
		s.Not = nil
	}
	if anyPartial(s.If) {
		s.If, s.Then, s.Else = nil, nil, nil
	}
	if anyPartial(s.Contains) {
		s.MaxContains = nil
	}
	if anyPartial(s.OneOf...) {
		if s.AnyOf == nil {
			s.AnyOf = s.OneOf
		}
		s.OneOf = nil
	}
}

// inPlace gives the subschemas that judge the same value as s. Some may be nil.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat([]*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else},
		s.AllOf, s.AnyOf, s.OneOf)
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	return slices.AppendSeq(all, maps.Values(s.DependentSchemas))
}

func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(inPlace(s), s.PrefixItems, slices.Collect(maps.Values(s.Properties)),
		slices.Collect(maps.Values(s.PatternProperties)),
		[]*jsonschema.Schema{
			s.PropertyNames, s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems, s.ContentSchema,
		})
	for _, field := range slices.AppendSeq([]any{s.AdditionalProperties, s.Items, s.AdditionalItems},
		maps.Values(s.Dependencies)) {
		switch field := field.(type) {
		case *jsonschema.Schema:
			all = append(all, field)
		case []*jsonschema.Schema:
			all = append(all, field...)
		}
	}
	return slices.DeleteFunc(all, func(child *jsonschema.Schema) bool { return child == nil })
}

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// typeOf names what a user writes in a field. A schema keeps no name of a Go type, and quantities,
// percentages and fractions are all int-or-string there, so they are told apart by what they accept.
func typeOf(schema apiextensionsv1.JSONSchemaProps) string {
	switch {
	case len(schema.Enum) > 0:
		return oneOf(schema.Enum)
	case schema.XIntOrString && accepts(schema, "128Mi"):
		return "quantity"
	case schema.XIntOrString && allowsPercentage(schema):
		return "integer or percentage"
	case schema.XIntOrString:
		return "integer or string"
	case accepts(schema, "1h30m") && !accepts(schema, "name"):
		return "duration"
	case schema.Format == "date-time":
		return "time"
	case isSelector(schema):
		return "label selector"
	case isCondition(schema):
		return "condition"
	case schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields:
		return "free-form object"
	case schema.Items != nil:
		return "list" + atMost(schema.MaxItems, "") + " of " + typeOf(*schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		return "map" + atMost(schema.MaxProperties, "") + " of " + typeOf(*schema.AdditionalProperties.Schema)
	}
	return schema.Type + atMost(schema.MaxLength, " characters") + bounds(schema.Minimum, schema.Maximum)
}

// accepts is false for a field that has no pattern.
func accepts(schema apiextensionsv1.JSONSchemaProps, value string) bool {
	return schema.Pattern != "" && regexp.MustCompile(schema.Pattern).MatchString(value)
}

func allowsPercentage(schema apiextensionsv1.JSONSchemaProps) bool {
	return slices.ContainsFunc(schema.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		return strings.Contains(rule.Rule, "%$")
	})
}

func isSelector(schema apiextensionsv1.JSONSchemaProps) bool {
	_, has := schema.Properties["matchLabels"]
	return has
}

func isCondition(schema apiextensionsv1.JSONSchemaProps) bool {
	_, has := schema.Properties["lastTransitionTime"]
	return has
}

func oneOf(enum []apiextensionsv1.JSON) string {
	var values []string
	for _, value := range enum {
		values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
	}
	last := len(values) - 1
	if last == 0 {
		return values[0]
	}
	return strings.Join(values[:last], ", ") + " or " + values[last]
}

func atMost(limit *int64, unit string) string {
	if limit == nil {
		return ""
	}
	return fmt.Sprintf(" (≤ %d%s)", *limit, unit)
}

func bounds(minimum, maximum *float64) string {
	switch {
	case minimum != nil && maximum != nil:
		return fmt.Sprintf(" (%g to %g)", *minimum, *maximum)
	case minimum != nil:
		return fmt.Sprintf(" (≥ %g)", *minimum)
	case maximum != nil:
		return fmt.Sprintf(" (≤ %g)", *maximum)
	}
	return ""
}

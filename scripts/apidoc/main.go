// Command apidoc prints the API reference from the CRDs that it is given.
package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const preface = `# API reference

The kinds of ` + "`stagger.dev/v1alpha1`" + `. ` + "`make generate`" +
	` writes this page from the CRDs. A field is optional
unless it is marked as required. Label selectors and conditions are Kubernetes' own types.
`

func main() {
	fmt.Print(preface)
	for _, path := range os.Args[1:] {
		var crd apiextensionsv1.CustomResourceDefinition
		data, err := os.ReadFile(path)
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", path, err)
			os.Exit(1)
		}
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Printf("\n## %s\n\n%s Scope: %s.\n\n| Field | Type | Meaning |\n|---|---|---|\n",
			crd.Spec.Names.Kind, oneLine(root.Description), crd.Spec.Scope)
		for _, part := range []string{"spec", "status"} {
			printFields(part, root.Properties[part])
		}
	}
}

func printFields(path string, schema apiextensionsv1.JSONSchemaProps) {
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		field, fieldPath := schema.Properties[name], path+"."+name
		kind := typeOf(field)
		if slices.Contains(schema.Required, name) {
			kind += ", required"
		}
		fmt.Printf("| `%s` | %s | %s |\n", fieldPath, kind, oneLine(field.Description))
		if field.Items != nil {
			field, fieldPath = *field.Items.Schema, fieldPath+"[]"
		}
		if name != "conditions" && name != "lastValid" && !isSelector(field) {
			printFields(fieldPath, field)
		}
	}
}

func isSelector(schema apiextensionsv1.JSONSchemaProps) bool {
	_, has := schema.Properties["matchLabels"]
	return has
}

func typeOf(schema apiextensionsv1.JSONSchemaProps) string {
	switch {
	case len(schema.Enum) > 0:
		var values []string
		for _, value := range schema.Enum {
			values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
		}
		return strings.Join(values, " or ")
	case schema.XIntOrString:
		return "number or percentage"
	case isSelector(schema):
		return "label selector"
	case schema.Items != nil:
		return "list" + atMost(schema.MaxItems, "") + " of " + typeOf(*schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		return "map" + atMost(schema.MaxProperties, "") + " of " + typeOf(*schema.AdditionalProperties.Schema)
	}
	return schema.Type + atMost(schema.MaxLength, " characters")
}

func atMost(limit *int64, unit string) string {
	if limit == nil {
		return ""
	}
	return fmt.Sprintf(" (≤ %d%s)", *limit, unit)
}

var markdown = strings.NewReplacer("\n", " ", "|", `\|`, "<", "&lt;", "*", `\*`, "$", `\$`)

func oneLine(text string) string { return markdown.Replace(text) }

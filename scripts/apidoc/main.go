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

const preface = `<!-- make generate writes this page from the comments in api/. -->
# API reference

These are the kinds of ` + "`stagger.dev/v1alpha1`" + `. A field is optional unless it is marked as required.

A duration is written as 30s, 1h30m or 2d, and a time as 2026-01-31T18:00:00Z. A free-form object may have any fields.
Quantities such as 100m or 128Mi, label selectors and conditions are Kubernetes' own types.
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
		if name != "lastValid" && !isCondition(field) && !isSelector(field) {
			printFields(fieldPath, field)
		}
	}
}

var markdown = strings.NewReplacer("\n", " ", "|", `\|`, "<", "&lt;", "*", `\*`, "$", `\$`)

func oneLine(text string) string { return markdown.Replace(text) }

// Command boundcrds gives a limit to every string, list and map in the specs of generated CRDs
// that has none. Markers cannot reach into borrowed types such as label selectors, or to the
// values of a map.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/yaml"
)

const (
	maxNameLength  = 317 // a label key: prefix, slash and name
	maxValueLength = 4096
	maxEntries     = 32
)

func main() {
	for _, path := range os.Args[1:] {
		if err := boundFile(path); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", path, err)
			os.Exit(1)
		}
	}
}

func boundFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd map[string]any
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return err
	}
	versions, _ := child(crd, "spec")["versions"].([]any)
	for _, version := range versions {
		bound(child(version, "schema", "openAPIV3Schema", "properties", "spec"), maxNameLength)
	}
	data, err = yaml.Marshal(crd)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func bound(schema map[string]any, maxLength int) {
	limit := func(key string, value int) {
		if _, set := schema[key]; !set {
			schema[key] = value
		}
	}
	switch {
	case schema["type"] == "string" && schema["enum"] == nil, schema["x-kubernetes-int-or-string"] == true:
		limit("maxLength", maxLength)
	case schema["type"] == "array":
		limit("maxItems", maxEntries)
		bound(child(schema, "items"), maxLength)
	case schema["additionalProperties"] != nil:
		limit("maxProperties", maxEntries)
		bound(child(schema, "additionalProperties"), maxLength)
	}
	for name := range child(schema, "properties") {
		length := maxNameLength
		if name == "values" && child(schema, "properties", name)["type"] == "object" {
			length = maxValueLength
		}
		bound(child(schema, "properties", name), length)
	}
}

func child(node any, path ...string) map[string]any {
	object, _ := node.(map[string]any)
	for _, key := range path {
		object, _ = object[key].(map[string]any)
	}
	return object
}

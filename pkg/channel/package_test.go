package channel

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	configMap   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	packageHead = "apiVersion: stagger.dev/v1alpha1\nkind: Package\n"
)

func TestParsePackage(t *testing.T) {
	pkg, err := ParsePackage(map[string]string{
		"b.json": `{"apiVersion": "v1", "kind": "List", ` +
			`"items": [{"apiVersion": "x.io/v1", "kind": "X", "metadata": {"name": 123}, "n": 1}]}`,
		"a.yaml": configMap + "data: {version: 1.10}\n---\n" + packageHead +
			"spec:\n  values: [{name: A, default: 1.10}, {name: B}, {name: C, default: ''}]",
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, object := range pkg.Objects {
		got = append(got, object.Origin+" "+string(object.JSON))
	}
	want := `a.yaml, document 1 {"apiVersion":"v1","data":{"version":"1.10"},"kind":"ConfigMap","metadata":{"name":"a"}}
b.json, document 1, item 1 {"apiVersion":"x.io/v1","kind":"X","metadata":{"name":"123"},"n":1}`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	if values := pkg.Spec.Values; *values[0].Default != "1.10" || values[1].Default != nil || *values[2].Default != "" {
		t.Errorf("values: %+v", values)
	}
}

func TestParsePackageRefusesByName(t *testing.T) {
	for text, want := range map[string]string{
		configMap + "---\na: [":                 "m.yaml, document 2: not valid YAML",
		configMap + "---\n" + configMap:         "document 2: ConfigMap a is also in m.yaml, document 1",
		configMap + configMap:                   `"apiVersion" appears twice`,
		"apiVersion: v1\nKind: Secret":          `write "kind", not "Kind"`,
		"apiVersion: apps/v1\nkind: deployment": "kind Deployment, not apps/v1 and deployment",
		configMap + "Data: {}":                  `write "data"`,
		"apiVersion: v1\nkind: Secret":          "has no metadata.name",
		"apiVersion: v1\nkind: Secret.":         `"Secret." is not a kind`,
		"replicas: 1":                           "has no apiVersion",

		"apiVersion: kustomize.config.k8s.io/v1\nkind: Kustomization":          "set kustomize in the class",
		"apiVersion: stagger.dev/v1alpha1\nkind: package":                      "kind Package, not",
		packageHead + "---\n" + packageHead:                                    "a second Package document",
		packageHead + "spec: {upgradefrom: 1}":                                 `write "upgradeFrom"`,
		packageHead + "spec: {downgradeTo: old}":                               "spec.downgradeTo",
		packageHead + "spec: {values: [{name: a-b}]}":                          "letters, digits",
		packageHead + "spec: {values: [{name: VERSION}]}":                      "set by Stagger",
		packageHead + "spec: {values: [{name: A}, {name: A}]}":                 "declared twice",
		packageHead + "spec: {values: [{name: A, pattern: 'a)|(b'}]}":          "the pattern of A",
		packageHead + "spec: {values: [{name: A, default: ab, pattern: a|b}]}": "does not match its pattern",
		packageHead + "spec: {manages: [{group: a}]}":                          "kind is missing",
		packageHead + "spec: {manages: [{kind: '['}]}":                         "not a valid glob",
		packageHead + "spec: {manages: [{kind: A, suspend: {value: a}}]}":      "either annotation or field",
	} {
		_, err := ParsePackage(map[string]string{"m.yaml": text})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAChartIsNotTakenForManifests(t *testing.T) {
	files := map[string]string{"Chart.yaml": "{apiVersion: v2, name: a}"}
	if _, err := ParsePackage(files); err == nil || !strings.Contains(err.Error(), "set helm in the class") {
		t.Errorf("got %v", err)
	}
	files[FormatFile] = string(Helm)
	pkg, err := ParsePackage(files)
	if err != nil || pkg.Format != Helm || len(pkg.Files) != 1 || len(pkg.Objects) > 0 {
		t.Errorf("got %+v, %v", pkg, err)
	}
}

func TestAliasesAreBoundedAcrossFiles(t *testing.T) {
	files := map[string]string{}
	for i := range 20 {
		files[fmt.Sprint(i)] = fmt.Sprintf("apiVersion: x.io/v1\nkind: X\nmetadata: {name: a%d}\na: &a %s\nb: [%s]",
			i, strings.Repeat("x", 1<<10), strings.Repeat("*a,", 1<<10))
	}
	if _, err := ParsePackage(files); err == nil || !strings.Contains(err.Error(), "aliases expand") {
		t.Errorf("got %v", err)
	}
}

func FuzzParsePackage(f *testing.F) {
	f.Add(configMap + "data: {a: 1.10}\n---\n" + packageHead + "spec: {values: [{name: A, pattern: a}]}")
	f.Add(`{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		pkg, err := ParsePackage(map[string]string{"m.yaml": text})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "m.yaml, document ") {
				t.Fatalf("the error names no document: %v", err)
			}
			return
		}
		for _, object := range pkg.Objects {
			if !json.Valid(object.JSON) || object.Name == "" {
				t.Fatalf("accepted %+v", object)
			}
		}
	})
}

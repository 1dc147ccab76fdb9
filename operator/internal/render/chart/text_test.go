package chart

import (
	"encoding/base64"
	"fmt"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/stagger-operator/stagger/pkg/channel"
)

// binaryFile begins like UTF-16.
const binaryFile = "\xff\xfe\x00\xd8\x01"

// inEachEncoding calls check with the files as an editor may save them, and with one that is binary.
func inEachEncoding(t *testing.T, files map[string]string, binary string, check func(*testing.T, map[string]string)) {
	for name, saveAs := range map[string]encoding.Encoding{
		"UTF-8":    unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		saved := map[string]string{binary: binaryFile}
		for file, content := range files {
			saved[file], _ = saveAs.NewEncoder().String(content)
		}
		saved[channel.FormatFile] = files[channel.FormatFile]
		t.Run(name, func(t *testing.T) { check(t, saved) })
	}
}

func TestAChartsTextIsDecodedAndItsDataIsNot(t *testing.T) {
	files := chartWith(
		"package.yaml", "{apiVersion: stagger.dev/v1alpha1, kind: Package, spec: {upgradeFrom: '>=0.9.0'}}",
		".helmignore", "templates/broken.yaml",
		"templates/broken.yaml", "{{",
		"values.yaml", "---\nword: grüß\n",
		"values.schema.json", `{"properties": {"word": {"$ref": "word.json"}}}`,
		"word.json", `{"type": "string"}`,
		"templates/_names", `{{ define "name" }}named{{ end }}`,
		"templates/settings.yaml", configMap(`all: {{ .Values.word }} {{ include "name" . }} {{ .Values.sub.word }}`+
			` {{ .Files.Get "data.txt" | b64enc }} {{ .Files.Get "marked" }}`),
		"charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/sub/values.yaml", "word: below",
		"crds/things.yaml", `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com},
 spec: {group: example.com, scope: Namespaced, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	inEachEncoding(t, files, "data.txt", func(t *testing.T, saved map[string]string) {
		saved["marked"] = "\ufeffas-helm-does"
		c := mustCompile(t, saved, watching(""))
		data := base64.StdEncoding.EncodeToString([]byte(binaryFile))
		want(t, c.render(teamA).field("ConfigMap", "data", "all"), "grüß named below "+data+" as-helm-does")
		want(t, fmt.Sprint(len(c.template.CRDs())), "1")
		want(t, c.pkg.Spec.UpgradeFrom, ">=0.9.0")
	})
}

func TestABasesTextIsDecodedAndItsDataIsNot(t *testing.T) {
	files := baseWith(`resources: [../base]
patches: [{path: replicas}]
configMapGenerator: [{name: settings, envs: [env], files: [data.json]}]`)
	files["default/env"] = "WORD=grüß\n"
	files["default/replicas"] = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: c, namespace: system}, spec: {minReadySeconds: 7}}`
	inEachEncoding(t, files, "default/data.json", func(t *testing.T, saved map[string]string) {
		rendered := mustCompile(t, saved, confinedBase).render(teamA)
		want(t, rendered.field("Deployment", "spec", "minReadySeconds"), "7")
		want(t, rendered.field("ConfigMap", "data", "WORD"), "grüß")
		data := base64.StdEncoding.EncodeToString([]byte(binaryFile))
		want(t, rendered.field("ConfigMap", "binaryData", "data.json"), data)
	})
}

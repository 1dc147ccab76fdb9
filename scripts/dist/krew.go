package main

import (
	"bytes"
	"text/template"

	"github.com/stagger-operator/stagger/scripts/internal/images"
)

type download struct {
	images.Platform
	URL, SHA256 string
}

var krewTemplate = template.Must(template.New("krew").Parse(`apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: stagger
spec:
  version: {{.Version}}
  homepage: https://github.com/stagger-operator/stagger
  shortDescription: Pin, pause and schedule per-namespace controllers
  description: |
    Shows and changes which version of a controller each namespace runs, and
    when. Needs the Stagger operator in the cluster.
  platforms:
{{- range .Downloads}}
  - selector:
      matchLabels: {os: {{.OS}}, arch: "{{.Arch}}"}
    uri: {{printf "%q" .URL}}
    sha256: "{{.SHA256}}"
    bin: {{$.Program}}
{{- end}}
`))

func krewManifest(version string, downloads []download) ([]byte, error) {
	var manifest bytes.Buffer
	err := krewTemplate.Execute(&manifest, map[string]any{
		"Version":   version,
		"Program":   plugin,
		"Downloads": downloads,
	})
	return manifest.Bytes(), err
}

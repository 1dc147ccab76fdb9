{{- /*
These are templates because Helm never upgrades what is in a crds/ folder. They are kept on
uninstall, since deleting a CRD deletes every Context, and so every controller.
*/}}
{{- range $path, $_ := .Files.Glob "crd/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- else }}
{{- fail "the chart's crd link leads nowhere; use the chart inside its checkout, or copy it with \"helm package\"" }}
{{- end }}

{{/*
No name holds the release's: a cluster has one operator, and Helm then refuses a second.
*/}}
{{- define "stagger.labels" -}}
app.kubernetes.io/name: stagger
app.kubernetes.io/component: operator
{{- end }}

{{- define "stagger.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/*
The operator's digest names one image, so the proxy takes only the operator's tag.
An upgrade with --reuse-values from a chart that had no proxy leaves proxyImage absent.
*/}}
{{- define "stagger.proxyImage" -}}
{{- $proxy := .Values.proxyImage | default dict -}}
{{- $repository := $proxy.repository | default (regexReplaceAll "[^/]+$" .Values.image.repository "stagger-proxy") -}}
{{- if $proxy.digest -}}
{{ $repository }}@{{ $proxy.digest }}
{{- else -}}
{{ $repository }}:{{ $proxy.tag | default .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/*
Only false opens the metrics. A value that a null has removed does not.
*/}}
{{- define "stagger.metricsSecure" -}}
{{ ne (toString .Values.metrics.secure) "false" }}
{{- end }}

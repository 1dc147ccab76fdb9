{{- $monitor := .Values.metrics.serviceMonitor }}
{{- $secure := eq (include "stagger.metricsSecure" .) "true" }}
{{- if or .Values.metrics.service $monitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: stagger-operator-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stagger.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "stagger.labels" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: stagger-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "stagger.labels" . | fromYaml) $monitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "stagger.labels" . | nindent 6 }}
  endpoints:
  - port: metrics
    interval: {{ $monitor.interval | quote }}
    # Otherwise the operator's namespace would replace the tenant's in the "namespace" label.
    honorLabels: true
    {{- if $secure }}
    scheme: https
    authorization:
      credentials: {name: stagger-metrics-scraper, key: token}
    tlsConfig:
      {{- with .Values.metrics.certSecret }}
      serverName: stagger-operator-metrics.{{ $.Release.Namespace }}.svc
      ca:
        secret: {name: {{ quote . }}, key: ca.crt}
      {{- else }}
      insecureSkipVerify: true
      {{- end }}
    {{- end }}
{{- end }}
{{- if $secure }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stagger-metrics-reader
  labels:
    app.kubernetes.io/name: stagger
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
{{- end }}

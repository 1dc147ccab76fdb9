{{- if and .Values.metrics.serviceMonitor.enabled (eq (include "stagger.metricsSecure" .) "true") }}
# The ServiceMonitor scrapes as this account. The chart does not know Prometheus's own, whose token
# is worth far more, and some installations refuse a monitor that reads a token from a file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stagger-metrics-scraper
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: stagger
automountServiceAccountToken: false
---
# Kubernetes fills in the token.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: stagger-metrics-scraper
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: stagger
  annotations:
    kubernetes.io/service-account.name: stagger-metrics-scraper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stagger-metrics-scraper
  labels:
    app.kubernetes.io/name: stagger
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stagger-metrics-reader
subjects:
- kind: ServiceAccount
  name: stagger-metrics-scraper
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

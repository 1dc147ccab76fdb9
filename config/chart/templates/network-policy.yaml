{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stagger-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stagger.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "stagger.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  {{- /* A rule with an empty "from" would admit everybody. */}}
  {{- with .Values.networkPolicy.metricsFrom }}
  - ports: [{port: metrics}]
    from: {{ toJson . }}
  {{- end }}
  # Not every network lets the kubelet's probes past a policy.
  - ports: [{port: health}]
{{- end }}

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stagger-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stagger.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "stagger.labels" . | nindent 6 }}

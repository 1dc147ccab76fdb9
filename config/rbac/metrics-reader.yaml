apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stagger-metrics-reader
  labels:
    app.kubernetes.io/name: stagger
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]

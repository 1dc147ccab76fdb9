apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stagger-operator
  namespace: stagger-system
  labels:
    app.kubernetes.io/name: stagger
    app.kubernetes.io/component: operator
spec:
  maxUnavailable: 1
  # A broken operator must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: stagger
      app.kubernetes.io/component: operator

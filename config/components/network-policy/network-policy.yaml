apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stagger-operator
  namespace: stagger-system
  labels:
    app.kubernetes.io/name: stagger
    app.kubernetes.io/component: operator
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: stagger
      app.kubernetes.io/component: operator
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: metrics}]
    from:
    - namespaceSelector:
        matchLabels: {stagger.dev/metrics: "true"}
  # Not every network lets the kubelet's probes past a policy.
  - ports: [{port: health}]

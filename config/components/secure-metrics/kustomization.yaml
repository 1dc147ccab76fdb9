# Serves the metrics over HTTPS, to those who hold the role stagger-metrics-reader.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- reader.yaml
patches:
- target: {kind: Deployment, name: stagger-operator}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --metrics-secure}

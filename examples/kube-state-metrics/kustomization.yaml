# The channels as a ConfigMap, for the operator's namespace; helm-values.yaml mounts it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
- name: stagger-channels
  options: {disableNameSuffixHash: true}
  files:
  - stable=channels/stable
  - 2.19.1=channels/packages/kube-state-metrics/2.19.1/manifest.yaml
  - 2.20.0=channels/packages/kube-state-metrics/2.20.0/manifest.yaml

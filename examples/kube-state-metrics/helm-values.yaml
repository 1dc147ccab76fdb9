# Gives the operator this folder's channels from the ConfigMap that kustomization.yaml makes.
# A ConfigMap's keys hold no slash, so each is mapped to its path.
channels:
  from: volume
  volume:
    configMap:
      name: stagger-channels
      items:
      - {key: stable, path: stable}
      - {key: 2.19.1, path: packages/kube-state-metrics/2.19.1/manifest.yaml}
      - {key: 2.20.0, path: packages/kube-state-metrics/2.20.0/manifest.yaml}

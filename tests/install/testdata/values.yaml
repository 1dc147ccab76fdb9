image:
  repository: registry.example.com/op
  tag: ignored
  digest: sha256:abababababababababababababababababababababababababababababababab
  pullPolicy: Always
imagePullSecrets: [{name: login}]
replicas: 3
resources: {limits: {memory: 1Gi}}
clusterName: "eu: 1"
workers: 4
startRate: 0.5
logLevel: debug
channels:
  from: volume
  volume: {persistentVolumeClaim: {claimName: channels}}
metrics: {service: true}
env: [{name: GOMEMLIMIT, value: 900MiB}]
podAnnotations: {example.com/owner: platform}
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchExpressions: [{key: zone, operator: Exists}]}}
priorityClassName: system-cluster-critical

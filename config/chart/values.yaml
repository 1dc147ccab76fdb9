image:
  # No image is published: push one with "make push" and name it here.
  repository: stagger.local/stagger-operator
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# The sidecar that confines a controller. It is pulled in the copies' namespaces, without the imagePullSecrets above.
proxyImage:
  # Empty: stagger-proxy beside image.repository.
  repository: ""
  # Empty: the operator's tag.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""

# One leads; the others wait for its lease.
replicas: 2

# No memory limit: the need grows with the number of Contexts and the size of packages.
resources:
  requests: {cpu: 100m, memory: 128Mi}

# What a ClusterReconcileWindow's appliesTo.clusters is matched against. Empty: every such window applies.
clusterName: ""
# The next three are the operator's flags; absent, its defaults hold.
# workers: 16
# startRate: 50
# logLevel: info

# Where a class without a source URL finds its channels.
channels:
  # image, volume or none.
  from: image
  # For "volume": a pod's volume without its name, such as {persistentVolumeClaim: {claimName: channels}}.
  volume: {}

metrics:
  # HTTPS, and only for a token that holds the ClusterRole stagger-metrics-reader.
  secure: true
  # With "secure": a Secret with tls.crt, tls.key and ca.crt. Empty: a self-signed certificate.
  certSecret: ""
  # A Service for port 8080. A ServiceMonitor brings one with it.
  service: false
  serviceMonitor:
    # Needs the Prometheus operator's CRDs. It comes with an account that may read the metrics.
    enabled: false
    labels: {}
    interval: 30s

networkPolicy:
  enabled: false
  # Who may reach the metrics, as in a NetworkPolicy's "from". Empty: nobody.
  metricsFrom:
  - namespaceSelector:
      matchLabels: {stagger.dev/metrics: "true"}

# For HTTPS_PROXY, NO_PROXY or GOMEMLIMIT.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

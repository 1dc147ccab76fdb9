# The one namespace whose Widgets the controller reconciles. Empty: the release's own.
watchNamespace: ""

image:
  repository: stagger.local/example-controller
  # Empty: the chart's version.
  tag: ""

logLevel: info

resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 128Mi}

# Where the controller serves /metrics, such as ":8080". If it is empty, it serves none.
metricsAddress: ""

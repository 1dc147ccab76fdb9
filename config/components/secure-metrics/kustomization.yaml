# The base protects the metrics by itself. This component adds nothing, and an overlay that names it still builds.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: []

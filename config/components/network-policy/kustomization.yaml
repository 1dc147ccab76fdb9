# Lets only pods in namespaces with the label stagger.dev/metrics=true reach the metrics.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- network-policy.yaml

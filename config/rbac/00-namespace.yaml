# Numbered because kubectl applies a folder in the order of its names.
apiVersion: v1
kind: Namespace
metadata:
  name: stagger-system
  labels:
    app.kubernetes.io/name: stagger
    pod-security.kubernetes.io/enforce: restricted

apiVersion: stagger.dev/v1alpha1
kind: ControllerClass
metadata:
  name: kube-state-metrics
spec:
  tenantValues: [POD_LABELS]

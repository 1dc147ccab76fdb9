# crd/, rbac/ and manager/ are the source of every way to install; tests/install holds the chart to them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crd/stagger.dev_clusterreconcilewindows.yaml
- crd/stagger.dev_contexts.yaml
- crd/stagger.dev_controllerclasses.yaml
- crd/stagger.dev_reconcilewindows.yaml
- rbac/00-namespace.yaml
- rbac/metrics-reader.yaml
- rbac/operator.yaml
- rbac/tenants.yaml
- manager/deployment.yaml
- manager/disruption-budget.yaml

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stagger-view
  labels:
    app.kubernetes.io/name: stagger
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [stagger.dev]
  resources: [contexts, reconcilewindows]
  verbs: [get, list, watch]
---
# Status is the operator's report, which admins rely on, so no tenant may write it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stagger-edit
  labels:
    app.kubernetes.io/name: stagger
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [stagger.dev]
  resources: [contexts, reconcilewindows]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]

# The package of tests/e2e/python-client, written as for a whole cluster. CLASS stands for the class's name.
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: CLASS}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [list]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: CLASS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS}
subjects:
- {kind: ServiceAccount, name: controller, namespace: "${CONTROLLER_NAMESPACE}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: python-client}
  template:
    metadata:
      labels: {app.kubernetes.io/name: python-client}
    spec:
      serviceAccountName: controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
      - name: namespaces
        image: stagger.local/python-client:dev
        args: [namespaces]
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
      containers:
      - name: controller
        image: stagger.local/python-client:dev
        args: [run]
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}

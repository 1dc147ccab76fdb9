# The package of BenchmarkPodStart. Its controller says that it has started, and does nothing more.
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pod-start}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pod-start}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pod-start}
subjects:
- {kind: ServiceAccount, name: controller, namespace: "${CONTROLLER_NAMESPACE}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: pod-start}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pod-start}
    spec:
      serviceAccountName: controller
      # The program ignores SIGTERM.
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 65532}
      containers:
      - name: controller
        image: local.test/busybox:1
        command: [/bin/busybox, sh, -c, "echo started; exec /bin/busybox sleep 1000000"]

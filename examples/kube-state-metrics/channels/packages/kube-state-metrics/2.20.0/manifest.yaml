apiVersion: stagger.dev/v1alpha1
kind: Package
spec:
  # It only reads, so a deletion has no finalizers to wait for.
  manages: []
  values:
  - name: POD_LABELS
    description: The pod labels to export, separated by commas
    default: app.kubernetes.io/name
    # No brackets and no "=", with which a value could reach other kinds.
    pattern: "[A-Za-z0-9./_-]+(,[A-Za-z0-9./_-]+)*"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ksm-${INSTANCE}
---
# The same kinds as --resources below. A Role, so that it can see no other tenant.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ksm-${INSTANCE}
  namespace: ${NAMESPACE}
rules:
- apiGroups: [""]
  resources: [configmaps, pods, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ksm-${INSTANCE}
  namespace: ${NAMESPACE}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ksm-${INSTANCE}
subjects:
- kind: ServiceAccount
  name: ksm-${INSTANCE}
  namespace: ${CONTROLLER_NAMESPACE}
---
apiVersion: v1
kind: Service
metadata:
  name: ksm-${INSTANCE}
spec:
  # All tenants' pods share a namespace, so the instance tells them apart.
  selector:
    app.kubernetes.io/name: kube-state-metrics
    app.kubernetes.io/instance: ${INSTANCE}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
  - {name: telemetry, port: 8081, targetPort: telemetry}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ksm-${INSTANCE}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-state-metrics
      app.kubernetes.io/instance: ${INSTANCE}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-state-metrics
        app.kubernetes.io/instance: ${INSTANCE}
    spec:
      serviceAccountName: ksm-${INSTANCE}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: kube-state-metrics
        image: stagger.local/kube-state-metrics:v${VERSION}
        args:
        - --namespaces=${NAMESPACE}
        - --resources=configmaps,pods,services,deployments,statefulsets
        - --metric-labels-allowlist=pods=[${POD_LABELS}]
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: telemetry, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: telemetry}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}

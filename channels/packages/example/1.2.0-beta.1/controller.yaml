# One copy for each namespace. Objects that name no namespace go to the controller namespace,
# out of the tenant's reach; only the Role and its binding go to the tenant's.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: example-${INSTANCE}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: example-${INSTANCE}
  namespace: ${NAMESPACE}
rules:
- apiGroups: [example.stagger.dev]
  resources: [widgets]
  verbs: [get, list, watch, update]
- apiGroups: [example.stagger.dev]
  resources: [widgets/status, widgets/finalizers]
  verbs: [update, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: example-${INSTANCE}
  namespace: ${NAMESPACE}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: example-${INSTANCE}
subjects:
- kind: ServiceAccount
  name: example-${INSTANCE}
  namespace: ${CONTROLLER_NAMESPACE}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-${INSTANCE}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: example-controller
      app.kubernetes.io/instance: ${INSTANCE}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example-controller
        app.kubernetes.io/instance: ${INSTANCE}
    spec:
      serviceAccountName: example-${INSTANCE}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: stagger.local/example-controller:1.2.0-beta.1
        args:
        - --namespace=${NAMESPACE}
        - --controller-version=${VERSION}
        - --health-probe-bind-address=:8081
        - --workers=4
        env:
        - name: LOG_LEVEL
          value: ${LOG_LEVEL}
        ports:
        - {name: health, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}

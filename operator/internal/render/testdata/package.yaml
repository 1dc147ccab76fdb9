apiVersion: stagger.dev/v1alpha1
kind: Package
spec:
  values:
  - {name: LOG_LEVEL, default: info, pattern: "debug|info"}
  - {name: GREETING, default: "hello ${NAMESPACE}"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller-${INSTANCE}
  creationTimestamp: null
spec:
  selector:
    matchLabels: {app: controller, tenant: "${NAMESPACE}"}
  template:
    metadata:
      creationTimestamp: null
      labels: {app: controller, tenant: "${NAMESPACE}"}
    spec:
      serviceAccountName: controller-${INSTANCE}
      initContainers:
      - {name: wait, image: busybox, command: [sh, -c, "echo $${HOME} $(POD)"]}
      containers:
      - name: manager
        image: registry.example.com/team/tools/controller:1
        args: ["--namespace=${NAMESPACE?}", "--log=${LOG_LEVEL}", "--version=${VERSION}"]
        env:
        - {name: GREETING, value: "${GREETING}"}
status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller, namespace: "${NAMESPACE}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: controller}
subjects:
- {kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: "controller-${INSTANCE}"}
---
apiVersion: v1
kind: Secret
metadata: {name: "controller-${INSTANCE}"}
data: {kept: a2VwdA==}
stringData: {"${NAMESPACE}.txt": "${NAMESPACE}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {home: "${CONTROLLER_NAMESPACE}", level: "${LOG_LEVEL}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: controller, namespace: stray}
rules:
- {apiGroups: [example.com], resources: [widgets], verbs: ["*"]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com, creationTimestamp: null}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, description: "Keeps ${THIS} and $${THAT}."}
status: {storedVersions: []}

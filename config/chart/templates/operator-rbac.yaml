apiVersion: v1
kind: ServiceAccount
metadata:
  name: stagger-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: stagger
---
# The operator applies whatever a package holds: CRDs, webhooks, workloads, and roles with any
# rules, which takes "escalate" and "bind". A shorter list would only look safer, since whoever
# may write roles can grant itself the rest. So the operator, and whoever may write a
# ControllerClass or its source, is a cluster admin in effect.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stagger-operator
  labels:
    app.kubernetes.io/name: stagger
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stagger-operator
  labels:
    app.kubernetes.io/name: stagger
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stagger-operator
subjects:
- kind: ServiceAccount
  name: stagger-operator
  namespace: {{ .Release.Namespace | quote }}

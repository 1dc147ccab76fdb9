# The package of gadget-controller. The test puts in CLASS and the webhook's certificate.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.CLASS.example.com}
spec:
  group: CLASS.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer}}}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# All copies share this role, and each is bound to it in its tenant's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: CLASS}
rules:
- {apiGroups: [CLASS.example.com], resources: [gadgets], verbs: [get, list, watch]}
- {apiGroups: [CLASS.example.com], resources: [gadgets/status], verbs: [update]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gadgets, namespace: "${NAMESPACE}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS}
subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gadget-secrets, namespace: "${NAMESPACE}"}
rules: [{apiGroups: [""], resources: [secrets], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gadget-secrets, namespace: "${NAMESPACE}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gadget-secrets}
subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "leader-${INSTANCE}"}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "leader-${INSTANCE}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "leader-${INSTANCE}"}
subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: "controller-${INSTANCE}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: "controller-${INSTANCE}"}
spec:
  selector: {matchLabels: {app: "controller-${INSTANCE}"}}
  template:
    metadata: {labels: {app: "controller-${INSTANCE}"}}
    spec:
      serviceAccountName: controller-${INSTANCE}
      containers:
      - name: controller
        image: stagger.local/gadget-controller:dev
        args:
        - --group=CLASS.example.com
        - --namespace=${NAMESPACE}
        - --leader-election-namespace=${CONTROLLER_NAMESPACE}
        env: [{name: VERSION, value: "${VERSION}"}]
        readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 3, timeoutSeconds: 5}
---
apiVersion: v1
kind: Secret
metadata: {name: webhook}
data: {tls.crt: WEBHOOK_CERTIFICATE, tls.key: WEBHOOK_KEY}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhook}
spec:
  selector: {matchLabels: {app: webhook}}
  template:
    metadata: {labels: {app: webhook}}
    spec:
      volumes: [{name: certs, secret: {secretName: webhook}}]
      containers:
      - name: webhook
        image: stagger.local/gadget-controller:dev
        args: [--webhook-certs=/certs]
        # Each version replaces the pod, as a new image would.
        env: [{name: VERSION, value: "${VERSION}"}]
        volumeMounts: [{name: certs, mountPath: /certs}]
        readinessProbe: {httpGet: {path: /readyz, port: 9443, scheme: HTTPS}, periodSeconds: 3, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: webhook}
spec:
  selector: {app: webhook}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: CLASS}
webhooks:
- name: gadgets.CLASS.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  rules: [{apiGroups: [CLASS.example.com], apiVersions: [v1], resources: [gadgets], operations: [CREATE, UPDATE]}]
  clientConfig:
    caBundle: WEBHOOK_CERTIFICATE
    service: {name: webhook, namespace: "${CONTROLLER_NAMESPACE}", path: /validate}

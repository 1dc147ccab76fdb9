apiVersion: apps/v1
kind: Deployment
metadata:
  name: stagger-operator
  namespace: stagger-system
  labels:
    app.kubernetes.io/name: stagger
    app.kubernetes.io/component: operator
spec:
  # The second replica takes over the lease, so that a lost node delays no window.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: stagger
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stagger
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: stagger-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: stagger
            app.kubernetes.io/component: operator
      containers:
      - name: operator
        image: stagger.local/stagger-operator:dev
        args:
        # It stays the first, because kustomize overlays replace it by its position.
        - --proxy-image=stagger.local/stagger-proxy:dev
        - --leader-elect
        - --channels=/channels
        - --namespace=$(POD_NAMESPACE)
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        - --metrics-secure=true
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: POD_MEMORY_LIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory, divisor: "1"}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        # No memory limit: the need grows with the number of Contexts and the size of packages.
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
      volumes:
      - name: tmp
        emptyDir: {}

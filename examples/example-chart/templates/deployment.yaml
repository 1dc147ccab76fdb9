apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: example-controller
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example-controller
        app.kubernetes.io/instance: {{ .Release.Name }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.Version }}
        args:
        - --namespace={{ .Values.watchNamespace | default .Release.Namespace }}
        - --controller-version={{ .Chart.Version }}
        - --health-probe-bind-address=:8081
        {{- with .Values.metricsAddress }}
        - --metrics-bind-address={{ . }}
        {{- end }}
        env:
        - name: LOG_LEVEL
          value: {{ .Values.logLevel | quote }}
        ports:
        - {name: health, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}

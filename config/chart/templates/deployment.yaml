{{- $channelsVolume := eq .Values.channels.from "volume" }}
{{- if ne $channelsVolume (not (empty .Values.channels.volume)) }}
{{- fail "set channels.from=volume and channels.volume together, or neither" }}
{{- end }}
{{- if and .Values.metrics.certSecret (eq (include "stagger.metricsSecure" .) "false") }}
{{- fail "metrics.certSecret needs metrics.secure=true" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stagger-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stagger.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "stagger.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "stagger.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: stagger-operator
      enableServiceLinks: false
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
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
            {{- include "stagger.labels" . | nindent 12 }}
      containers:
      - name: operator
        image: {{ include "stagger.image" . | quote }}
        {{- with .Values.image.pullPolicy }}
        imagePullPolicy: {{ . }}
        {{- end }}
        args:
        - {{ printf "--proxy-image=%s" (include "stagger.proxyImage" .) | quote }}
        - --leader-elect
        {{- if ne .Values.channels.from "none" }}
        - --channels=/channels
        {{- end }}
        - --namespace=$(POD_NAMESPACE)
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        - --metrics-secure={{ include "stagger.metricsSecure" . }}
        {{- if .Values.metrics.certSecret }}
        - --metrics-cert-dir=/metrics-cert
        {{- end }}
        {{- range $value, $flag := dict "clusterName" "cluster-name" "workers" "workers" "startRate" "start-rate" "logLevel" "log-level" }}
        {{- with get $.Values $value }}
        - {{ printf "--%s=%v" $flag . | quote }}
        {{- end }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: POD_MEMORY_LIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory, divisor: "1"}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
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
        {{- with .Values.resources }}
        resources: {{ toJson . }}
        {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if .Values.metrics.certSecret }}
        - {name: metrics-cert, mountPath: /metrics-cert, readOnly: true}
        {{- end }}
        {{- if $channelsVolume }}
        - {name: channels, mountPath: /channels, readOnly: true}
        {{- end }}
      volumes:
      - name: tmp
        emptyDir: {}
      {{- with .Values.metrics.certSecret }}
      - name: metrics-cert
        secret: {secretName: {{ quote . }}}
      {{- end }}
      {{- if $channelsVolume }}
      - {{ merge (dict "name" "channels") .Values.channels.volume | toJson }}
      {{- end }}

# Prometheus rules. They need the tenant's own "namespace" label, so scrape with honor_labels.
# Each aggregates the replica's labels away, so that a change of leader makes no new alert.
groups:
- name: stagger
  rules:
  - alert: StaggerNoLeader
    expr: absent(stagger_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of Stagger leads, so pauses, windows and upgrades are not carried out.
      action: kubectl get pods,leases -n stagger-system

  - alert: StaggerContextStalled
    expr: max by (namespace, context, reason) (stagger_context_stalled)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.context }} in {{ $labels.namespace }} is stalled: {{ $labels.reason }}."
      action: kubectl stagger explain {{ $labels.context }} -n {{ $labels.namespace }}

  # The reasons left out have alerts of their own.
  - alert: StaggerClassStalled
    expr: max by (class, reason) (stagger_class_stalled{reason!="Halted"}) unless on (class, reason) stagger_class_source_error
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Class {{ $labels.class }} is stalled: {{ $labels.reason }}."
      action: kubectl stagger status {{ $labels.class }}

  - alert: StaggerWindowUnreadable
    expr: max by (kind, namespace, window) (stagger_window_stalled)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.kind }} {{ $labels.window }} is stalled."
      action: kubectl get {{ $labels.kind }} {{ $labels.window }} -o yaml{{ with $labels.namespace }} -n {{ . }}{{ end }}

  - alert: StaggerRolloutHalted
    expr: max by (class, version) (stagger_rollout_halted) == 1
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.version }} of class {{ $labels.class }} has halted."
      action: kubectl stagger status {{ $labels.class }}

  - alert: StaggerSourceFailing
    expr: max by (class) (stagger_class_source_error)
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The source of class {{ $labels.class }} fails, so no new version arrives.
      action: kubectl stagger status {{ $labels.class }}

  # A cause that many namespaces share gives one alert, without a namespace.
  - alert: StaggerPauseForgotten
    expr: |
      time() - min by (namespace, context) (stagger_context_stopped_since_timestamp_seconds{expires="false", reason=~"Paused|NamespacePaused"}) > 86400
      or time() - min by (context) (stagger_context_stopped_since_timestamp_seconds{expires="false", reason="ClassPaused"}) > 86400
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.context }} in {{ or $labels.namespace "every namespace" }} has been paused for over a day, with no end.'
      action: kubectl stagger explain {{ $labels.context }} {{ with $labels.namespace }}-n {{ . }}{{ else }}-A{{ end }}

  - alert: StaggerSuspendForgotten
    expr: |
      time() - min by (namespace, context) (stagger_context_suspended_since_timestamp_seconds{expires="false", set_on!="ControllerClass"}) > 86400
      or time() - min by (context) (stagger_context_suspended_since_timestamp_seconds{expires="false", set_on="ControllerClass"}) > 86400
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.context }} in {{ or $labels.namespace "every namespace" }} has been suspended for over a day, with no end.'
      action: kubectl stagger explain {{ $labels.context }} {{ with $labels.namespace }}-n {{ . }}{{ else }}-A{{ end }}

  - alert: StaggerFreezeForgotten
    expr: |
      time() - min by (kind, namespace, window) (stagger_window_endless_deny_since_timestamp_seconds and stagger_window_contexts > 0) > 86400
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.kind }} {{ $labels.window }} has denied for over a day, with no end."
      action: kubectl get {{ $labels.kind }} {{ $labels.window }} -o yaml{{ with $labels.namespace }} -n {{ . }}{{ end }}

  # This also finds a Context's own windows, and allow windows that have all ended.
  - alert: StaggerWindowsNeverOpen
    expr: count by (context) (time() - stagger_context_stopped_since_timestamp_seconds{expires="false", reason="WindowClosed"} > 86400)
    labels: {severity: warning}
    annotations:
      summary: Windows have stopped {{ $value }} of the Contexts of {{ $labels.context }} for over a day, with no opening in sight.
      action: kubectl stagger windows list {{ $labels.context }} -A

  - alert: StaggerRolloutHoldForgotten
    expr: max by (class) (stagger_rollout_held) == 1
    for: 3d
    labels: {severity: warning}
    annotations:
      summary: Class {{ $labels.class }} has had spec.rollout.hold for three days.
      action: kubectl stagger status {{ $labels.class }}

  - alert: StaggerNotificationsFailing
    expr: max by (class, secret) (stagger_notification_receiver_failing) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Notifications of class {{ $labels.class }} to {{ $labels.secret }} have failed for 30 minutes.
      action: kubectl stagger notify test {{ $labels.class }}

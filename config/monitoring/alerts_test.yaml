# Run with: promtool test rules alerts_test.yaml. Time starts at 0, so a timestamp of 0 is the start.
rule_files: [alerts.yaml]
evaluation_interval: 5m
tests:
- name: no leader
  interval: 5m
  input_series:
  - {series: 'stagger_leader{pod="a"}', values: 1x3 stale}
  - {series: 'stagger_leader{pod="b"}', values: 0x10}
  alert_rule_test:
  - {alertname: StaggerNoLeader, eval_time: 20m}
  - alertname: StaggerNoLeader
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica of Stagger leads, so pauses, windows and upgrades are not carried out.
        action: kubectl get pods,leases -n stagger-system

- name: faults, across a change of leader
  interval: 5m
  input_series:
  - {series: 'stagger_context_stalled{pod="a", namespace="shop", context="db", reason="RolledBack"}', values: 1 1 stale}
  - {series: 'stagger_context_stalled{pod="b", namespace="shop", context="db", reason="RolledBack"}', values: _ _ 1x8}
  - {series: 'stagger_class_stalled{class="db", reason="Halted"}', values: 1x10}
  - {series: 'stagger_class_stalled{class="dns", reason="ChannelNotFound"}', values: 1x10}
  - {series: 'stagger_class_stalled{class="mq", reason="InvalidClass"}', values: 1x10}
  - {series: 'stagger_class_source_error{class="dns", reason="ChannelNotFound"}', values: 1x10}
  - {series: 'stagger_rollout_halted{class="db", channel="stable", version="1.3.0"}', values: 1x10}
  - {series: 'stagger_rollout_halted{class="db", channel="stable", version="1.2.0"}', values: 0x10}
  - {series: 'stagger_window_stalled{kind="ReconcileWindow", namespace="shop", window="nights"}', values: 1x10}
  alert_rule_test:
  - {alertname: StaggerContextStalled, eval_time: 10m}
  - alertname: StaggerContextStalled
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, context: db, reason: RolledBack}
      exp_annotations: {summary: "db in shop is stalled: RolledBack.", action: kubectl stagger explain db -n shop}
  - alertname: StaggerClassStalled
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: warning, class: mq, reason: InvalidClass}
      exp_annotations: {summary: "Class mq is stalled: InvalidClass.", action: kubectl stagger status mq}
  - alertname: StaggerWindowUnreadable
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: warning, kind: ReconcileWindow, namespace: shop, window: nights}
      exp_annotations: {summary: ReconcileWindow nights is stalled., action: kubectl get ReconcileWindow nights -o yaml -n shop}
  - alertname: StaggerRolloutHalted
    eval_time: 5m
    exp_alerts:
    - exp_labels: {severity: warning, class: db, version: 1.3.0}
      exp_annotations: {summary: 1.3.0 of class db has halted., action: kubectl stagger status db}
  - {alertname: StaggerSourceFailing, eval_time: 25m}
  - alertname: StaggerSourceFailing
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: warning, class: dns}
      exp_annotations: {summary: "The source of class dns fails, so no new version arrives.", action: kubectl stagger status dns}

- name: what somebody forgot, and not what ends by itself
  interval: 5m
  input_series:
  - {series: 'stagger_context_stopped_since_timestamp_seconds{namespace="shop", context="db", reason="Paused", expires="false"}', values: 0x310}
  - {series: 'stagger_context_stopped_since_timestamp_seconds{namespace="blog", context="db", reason="Paused", expires="true"}', values: 0x310}
  - {series: 'stagger_context_stopped_since_timestamp_seconds{namespace="shop", context="dns", reason="ClassPaused", expires="false"}', values: 0x310}
  - {series: 'stagger_context_stopped_since_timestamp_seconds{namespace="blog", context="dns", reason="ClassPaused", expires="false"}', values: 0x310}
  - {series: 'stagger_context_stopped_since_timestamp_seconds{namespace="shop", context="mq", reason="WindowClosed", expires="false"}', values: 0x310}
  - {series: 'stagger_context_stopped_since_timestamp_seconds{namespace="blog", context="mq", reason="WindowClosed", expires="true"}', values: 0x310}
  - {series: 'stagger_context_suspended_since_timestamp_seconds{namespace="shop", context="db", set_on="Context", expires="false"}', values: 0x310}
  - {series: 'stagger_context_suspended_since_timestamp_seconds{namespace="blog", context="db", set_on="Context", expires="true"}', values: 0x310}
  - {series: 'stagger_context_suspended_since_timestamp_seconds{namespace="blog", context="mq", set_on="ControllerClass", expires="false"}', values: 0x310}
  - {series: 'stagger_window_endless_deny_since_timestamp_seconds{kind="ClusterReconcileWindow", window="incident"}', values: 0x310}
  - {series: 'stagger_window_contexts{kind="ClusterReconcileWindow", window="incident"}', values: 7x310}
  - {series: 'stagger_window_endless_deny_since_timestamp_seconds{kind="ClusterReconcileWindow", window="unused"}', values: 0x310}
  - {series: 'stagger_window_contexts{kind="ClusterReconcileWindow", window="unused"}', values: 0x310}
  - {series: 'stagger_rollout_held{class="db"}', values: 1x900}
  - {series: 'stagger_rollout_held{class="dns"}', values: 0x900}
  alert_rule_test:
  - {alertname: StaggerPauseForgotten, eval_time: 23h}
  - alertname: StaggerPauseForgotten
    eval_time: 25h
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, context: db}
      exp_annotations: {summary: "db in shop has been paused for over a day, with no end.", action: kubectl stagger explain db -n shop}
    - exp_labels: {severity: warning, context: dns}
      exp_annotations: {summary: "dns in every namespace has been paused for over a day, with no end.", action: kubectl stagger explain dns -A}
  - {alertname: StaggerSuspendForgotten, eval_time: 23h}
  - alertname: StaggerSuspendForgotten
    eval_time: 25h
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, context: db}
      exp_annotations: {summary: "db in shop has been suspended for over a day, with no end.", action: kubectl stagger explain db -n shop}
    - exp_labels: {severity: warning, context: mq}
      exp_annotations: {summary: "mq in every namespace has been suspended for over a day, with no end.", action: kubectl stagger explain mq -A}
  - {alertname: StaggerFreezeForgotten, eval_time: 23h}
  - alertname: StaggerFreezeForgotten
    eval_time: 25h
    exp_alerts:
    - exp_labels: {severity: warning, kind: ClusterReconcileWindow, window: incident}
      exp_annotations:
        summary: ClusterReconcileWindow incident has denied for over a day, with no end.
        action: kubectl get ClusterReconcileWindow incident -o yaml
  - alertname: StaggerWindowsNeverOpen
    eval_time: 25h
    exp_alerts:
    - exp_labels: {severity: warning, context: mq}
      exp_annotations:
        summary: Windows have stopped 1 of the Contexts of mq for over a day, with no opening in sight.
        action: kubectl stagger windows list mq -A
  - {alertname: StaggerRolloutHoldForgotten, eval_time: 71h}
  - alertname: StaggerRolloutHoldForgotten
    eval_time: 73h
    exp_alerts:
    - exp_labels: {severity: warning, class: db}
      exp_annotations: {summary: Class db has had spec.rollout.hold for three days., action: kubectl stagger status db}

- name: a receiver of notifications fails
  interval: 1m
  input_series:
  - {series: 'stagger_notification_receiver_failing{class="db", secret="chat", format="Slack"}', values: 1x40}
  - {series: 'stagger_notification_receiver_failing{class="db", secret="sink", format="CloudEvents"}', values: 0x40}
  alert_rule_test:
  - {alertname: StaggerNotificationsFailing, eval_time: 29m}
  - alertname: StaggerNotificationsFailing
    eval_time: 31m
    exp_alerts:
    - exp_labels: {severity: warning, class: db, secret: chat}
      exp_annotations: {summary: Notifications of class db to chat have failed for 30 minutes., action: kubectl stagger notify test db}

# Describes this version to Stagger. It is never applied.
apiVersion: stagger.dev/v1alpha1
kind: Package
spec:
  manages:
  - group: example.stagger.dev
    kind: Widget
    suspend: {annotation: stagger.dev/suspend, value: "true"}
  values:
  - {name: LOG_LEVEL, default: info, pattern: "debug|info"}

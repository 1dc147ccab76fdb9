# cert-manager has no way to be limited to one namespace that leaves it working, so each copy runs behind the proxy.
apiVersion: stagger.dev/v1alpha1
kind: ControllerClass
metadata: {name: cert-manager}
spec:
  source: {url: "oci://quay.io/jetstack/charts", chart: cert-manager}
  allowedVersions: "~1.21"
  helm:
    values:
      crds: {enabled: true}
      startupapicheck: {enabled: false}
      global: {leaderElection: {namespace: "${CONTROLLER_NAMESPACE}"}}
  runOnce: [{labelSelector: "app.kubernetes.io/component in (webhook, cainjector)"}]
  clusterRules:
  - {apiGroups: [cert-manager.io], resources: [signers], verbs: [approve], resourceNames: ["issuers.cert-manager.io/*"]}
  rollout:
    checks:
      probe:
        objects:
        - {apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: "${PROBE}"}, spec: {selfSigned: {}}}
        - apiVersion: cert-manager.io/v1
          kind: Certificate
          metadata: {name: "${PROBE}"}
          spec: {secretName: "${PROBE}", dnsNames: [probe.invalid], issuerRef: {name: "${PROBE}"}}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: controllerclasses.stagger.dev
spec:
  group: stagger.dev
  names:
    categories:
    - stagger
    kind: ControllerClass
    listKind: ControllerClassList
    plural: controllerclasses
    singular: controllerclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.releasedVersion
      name: Released
      type: string
    - jsonPath: .status.contexts
      name: Contexts
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ControllerClass offers a controller to tenants: where its versions come from, how they are
          rendered and rolled out, and what tenants may change. Whoever writes one is a cluster admin
          in effect.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: ControllerClassSpec is what the admin offers.
            properties:
              acceptCRDChanges:
                description: AcceptCRDChanges names breaking CRD changes to apply
                  anyway, by the ids that the refusal gives.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 256
                type: array
              adopt:
                description: 'Adopt takes over existing objects that are annotated
                  stagger.dev/adopt: <class>.'
                type: boolean
              allowedVersions:
                description: AllowedVersions is a semver range that bounds every Context.
                  It includes prereleases.
                maxLength: 512
                type: string
              autoCreate:
                description: |-
                  AutoCreate creates a default Context in each selected namespace. It never changes or
                  deletes one. It skips kube-*, the operator's namespace and those that Stagger created, unless
                  namespaceSelector names them by the label kubernetes.io/metadata.name.
                type: boolean
              channels:
                description: 'Channels are the channels that tenants may follow; the
                  first is the default. Absent: stable.'
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                  type: string
                maxItems: 16
                type: array
              classSecrets:
                description: |-
                  ClassSecrets names Secrets in the operator's namespace, such as a registry's login. Stagger copies
                  them into each controller's namespace and into that of the shared objects, and keeps the copies up to date.
                items:
                  maxLength: 253
                  type: string
                maxItems: 16
                type: array
              clusterRights:
                description: |-
                  ClusterRights says what becomes of a ClusterRoleBinding that reaches a copy. Confine grants its
                  rights only in the tenant's and the controller's namespace. Proxy does the same, and adds a sidecar
                  that shows the controller only those two. Refuse refuses the version and lists the rights. Allow
                  keeps them. Absent: Proxy for a version that has such a binding, with admin in place of a role that
                  allows anything, or Refuse where copies share a namespace. A binding that a plain package names
                  after each tenant, as with ${INSTANCE}, is then kept.
                enum:
                - Proxy
                - Refuse
                - Confine
                - Allow
                type: string
              clusterRules:
                description: |-
                  ClusterRules are rights that each copy holds over the whole cluster. They may name no namespaced
                  kind, and no * among groups, resources or verbs. A copy that runs in its tenant's namespace gets none.
                items:
                  description: ClusterRule is a rule of a ClusterRole. It has either
                    apiGroups and resources, or nonResourceURLs.
                  properties:
                    apiGroups:
                      description: APIGroups are written out, with "" for the core
                        group.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 8
                      type: array
                    nonResourceURLs:
                      description: NonResourceURLs are paths of the API server, such
                        as /metrics.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 16
                      type: array
                    resourceNames:
                      description: |-
                        ResourceNames limit the rule to some objects. They may hold ${INSTANCE}, ${NAMESPACE} and
                        ${CONTROLLER_NAMESPACE}.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 16
                      type: array
                    resources:
                      description: Resources are cluster-wide ones, in the plural,
                        such as clusterissuers or clusterissuers/status.
                      items:
                        maxLength: 127
                        type: string
                      maxItems: 16
                      type: array
                    verbs:
                      description: Verbs are written out, such as get, list and watch.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                  required:
                  - verbs
                  type: object
                maxItems: 32
                type: array
              controllerNamespace:
                description: |-
                  ControllerNamespace is where the controllers run; it may hold ${NAMESPACE} or ${INSTANCE}.
                  It is created if missing and cannot be changed. Absent: stagger-${INSTANCE}, or for a class that
                  already runs, what status.controllerNamespace shows.
                maxLength: 80
                pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?|([a-z0-9][-a-z0-9]*)?\$\{(NAMESPACE\??|INSTANCE)\}([-a-z0-9]*[a-z0-9])?)$
                type: string
                x-kubernetes-validations:
                - message: 'it is empty or cut short; if Flux applies the class, its
                    postBuild substitution has replaced the placeholder with nothing,
                    so give the class the annotation kustomize.toolkit.fluxcd.io/substitute:
                    disabled'
                  rule: self != '' && !self.startsWith('-') && !self.endsWith('-')
              externalSecrets:
                description: |-
                  ExternalSecrets names Secrets and ConfigMaps that pods need and that somebody else provides. Without
                  that, a version whose pod needs one that it does not bring is refused. A name may use placeholders.
                items:
                  maxLength: 253
                  type: string
                maxItems: 64
                type: array
              extraObjects:
                description: |-
                  ExtraObjects are manifests that join those of the package, the chart or the base. They may use
                  placeholders, and are sorted, patched and checked like the others.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 64
                type: array
              helm:
                description: Helm says that each version is a Helm chart, and gives
                  its values. source.chart implies it.
                properties:
                  sharedValues:
                    description: |-
                      SharedValues are those of a second release, which runs once, in sharedNamespace. They go over
                      the chart's defaults, not over values. With runOnce, only what that picks is taken from the
                      release. Absent: there is no second release, unless runOnce asks for one with values.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  values:
                    description: Values are those of each tenant's release, as in
                      a values file. Strings may use placeholders.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              ignore:
                description: Ignore lists fields that somebody else may change.
                items:
                  description: IgnoreRule names fields that Stagger sets at first
                    and leaves to whoever changes them later.
                  properties:
                    paths:
                      description: Paths are JSON pointers, in which * stands for
                        any key or index.
                      items:
                        maxLength: 512
                        pattern: ^/.+$
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                    target:
                      description: 'Target picks the objects. Absent: all.'
                      properties:
                        annotationSelector:
                          description: AnnotationSelector is the same on annotations.
                          maxLength: 317
                          type: string
                        group:
                          description: Group is a regular expression on the API group.
                          maxLength: 317
                          type: string
                        kind:
                          description: Kind is a regular expression on the kind.
                          maxLength: 317
                          type: string
                        labelSelector:
                          description: LabelSelector is a selector on labels, written
                            as for kubectl.
                          maxLength: 317
                          type: string
                        name:
                          description: Name is a regular expression on the name. It
                            may use placeholders.
                          maxLength: 317
                          type: string
                        namespace:
                          description: Namespace is a regular expression on the namespace.
                            It may use placeholders.
                          maxLength: 317
                          type: string
                        release:
                          description: |-
                            Release limits a patch to the objects of each tenant's release, or to those of the release that runs once.
                            Where there is no such second release, Shared picks the shared objects. Only a patch may have it. Absent: both.
                          enum:
                          - Copy
                          - Shared
                          type: string
                        version:
                          description: Version is a regular expression on the API
                            version.
                          maxLength: 317
                          type: string
                      type: object
                  required:
                  - paths
                  type: object
                maxItems: 64
                type: array
              imageRegistry:
                description: ImageRegistry replaces the registry of every container
                  image.
                maxLength: 317
                type: string
              kustomize:
                description: Kustomize says that each version's folder holds a kustomize
                  base.
                properties:
                  path:
                    description: 'Path is the folder to build, within the version''s
                      folder. Absent: the version''s folder itself.'
                    maxLength: 1024
                    type: string
                type: object
              logReaders:
                description: LogReaders may list the pods of a tenant's copy and read
                  their logs.
                items:
                  description: LogReader is an RBAC subject who may read the logs
                    of one tenant's copy of the controller.
                  properties:
                    kind:
                      description: Kind is User, Group or ServiceAccount.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: Name may hold ${NAMESPACE} or ${INSTANCE}.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: 'Namespace is that of a ServiceAccount, and may
                        hold the same placeholders. Absent: the tenant''s.'
                      maxLength: 80
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: only a ServiceAccount has a namespace
                    rule: self.kind == 'ServiceAccount' || !has(self.__namespace__)
                maxItems: 16
                type: array
              manages:
                description: 'Manages lists the kinds that the controller reconciles,
                  in place of the package''s list. Empty: none.'
                items:
                  description: ManagedKind names kinds that a controller reconciles.
                  properties:
                    group:
                      description: Group is a glob on the API group, empty for the
                        core group.
                      maxLength: 317
                      type: string
                    kind:
                      description: Kind is a glob on the kind.
                      maxLength: 317
                      minLength: 1
                      type: string
                    ready:
                      description: |-
                        Ready is a CEL expression on self that is true for an object that is ready. Absent: the
                        object has observed its generation, and each of the conditions Ready, Synced and
                        Available that it has is true.
                      maxLength: 4096
                      type: string
                    suspend:
                      description: Suspend is how one object of the kind is told to
                        be left alone.
                      properties:
                        annotation:
                          description: Annotation is the annotation's key.
                          maxLength: 317
                          type: string
                        field:
                          description: Field is the dotted path of a field that is
                            set to true, such as spec.suspend.
                          maxLength: 317
                          type: string
                        value:
                          description: 'Value is the annotation''s value. Absent:
                            "true".'
                          maxLength: 317
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: a marker is either an annotation or a field
                        rule: has(self.annotation) != has(self.field)
                  required:
                  - kind
                  type: object
                maxItems: 256
                type: array
              namespaceLabels:
                additionalProperties:
                  maxLength: 317
                  type: string
                description: NamespaceLabels go on the namespaces that Stagger creates
                  for the class.
                maxProperties: 32
                type: object
              namespaceSelector:
                description: 'NamespaceSelector picks the namespaces that may use
                  the class. Absent: all.'
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          maxLength: 317
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          maxLength: 317
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      maxLength: 317
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              notifications:
                description: Notifications are the chats and event sinks that hear
                  of halts, approvals and the like.
                items:
                  description: Notification names a receiver, and the events that
                    it is told about.
                  properties:
                    events:
                      description: 'Events are any of Halted, NeedsApproval, Complete,
                        RolledBack and Stalled. Absent: all.'
                      items:
                        description: NotificationEvent is something that a receiver
                          can be told about.
                        enum:
                        - Halted
                        - NeedsApproval
                        - Complete
                        - RolledBack
                        - Stalled
                        type: string
                      maxItems: 5
                      minItems: 1
                      type: array
                    format:
                      description: Format is Slack, Teams or CloudEvents.
                      enum:
                      - Slack
                      - Teams
                      - CloudEvents
                      type: string
                    secretRef:
                      description: |-
                        SecretRef names a Secret in the operator's namespace with the key url, and optionally token
                        and ca.crt.
                      properties:
                        name:
                          description: Name is the Secret's name.
                          maxLength: 317
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - format
                  - secretRef
                  type: object
                maxItems: 8
                type: array
              objectWindows:
                description: ObjectWindows lets tenants' windows select single objects.
                type: boolean
              overrides:
                description: Overrides change settings for some namespaces. All that
                  match apply, in order.
                items:
                  description: Override changes settings for the namespaces that match
                    every filter that it sets.
                  properties:
                    helm:
                      description: Helm changes the chart's values.
                      properties:
                        values:
                          description: Values are merged over the class's helm.values,
                            as Helm merges a second values file.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    namespaceSelector:
                      description: NamespaceSelector matches the namespace's labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                maxLength: 317
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                maxLength: 317
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  maxLength: 317
                                  type: string
                                maxItems: 32
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            maxLength: 317
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          maxProperties: 32
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: Namespaces are globs on the namespace's name.
                      items:
                        maxLength: 317
                        type: string
                      maxItems: 256
                      type: array
                    patches:
                      description: Patches apply after the class's, to per-namespace
                        objects.
                      items:
                        description: Patch is a strategic merge patch or a JSON 6902
                          patch.
                        properties:
                          patch:
                            description: Patch is the patch, as YAML or JSON text.
                            maxLength: 65536
                            minLength: 1
                            type: string
                          target:
                            description: Target picks the objects. A strategic merge
                              patch may name its object itself instead.
                            properties:
                              annotationSelector:
                                description: AnnotationSelector is the same on annotations.
                                maxLength: 317
                                type: string
                              group:
                                description: Group is a regular expression on the
                                  API group.
                                maxLength: 317
                                type: string
                              kind:
                                description: Kind is a regular expression on the kind.
                                maxLength: 317
                                type: string
                              labelSelector:
                                description: LabelSelector is a selector on labels,
                                  written as for kubectl.
                                maxLength: 317
                                type: string
                              name:
                                description: Name is a regular expression on the name.
                                  It may use placeholders.
                                maxLength: 317
                                type: string
                              namespace:
                                description: Namespace is a regular expression on
                                  the namespace. It may use placeholders.
                                maxLength: 317
                                type: string
                              release:
                                description: |-
                                  Release limits a patch to the objects of each tenant's release, or to those of the release that runs once.
                                  Where there is no such second release, Shared picks the shared objects. Only a patch may have it. Absent: both.
                                enum:
                                - Copy
                                - Shared
                                type: string
                              version:
                                description: Version is a regular expression on the
                                  API version.
                                maxLength: 317
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      maxItems: 32
                      type: array
                    sleep:
                      description: Sleep replaces the class's.
                      properties:
                        after:
                          description: |-
                            After is how long that must have held while the controller was ready, at least a second.
                            Absent: 10m.
                          maxLength: 24
                          pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                          type: string
                        wakeEvery:
                          description: |-
                            WakeEvery wakes the controller at least this often, so that it can correct drift. Absent: only
                            a change wakes it.
                          maxLength: 24
                          pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                          type: string
                        when:
                          description: |-
                            When is Empty, for a namespace with no object of a managed kind; Settled, for one whose
                            objects are all ready and unchanged; or Never.
                          enum:
                          - Empty
                          - Settled
                          - Never
                          type: string
                      required:
                      - when
                      type: object
                      x-kubernetes-validations:
                      - message: 'wakeEvery is only for when: Settled'
                        rule: '!has(self.wakeEvery) || self.when == ''Settled'''
                    values:
                      additionalProperties:
                        maxLength: 4096
                        type: string
                      description: Values go over the class's and under the tenant's.
                      maxProperties: 128
                      type: object
                    version:
                      description: Version replaces the tenant's.
                      maxLength: 128
                      type: string
                  type: object
                maxItems: 128
                type: array
              package:
                description: 'Package is the package''s name in the source. Absent:
                  source.chart, or the class''s name.'
                maxLength: 63
                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                type: string
              patches:
                description: Patches change the package's objects, as in kustomize.
                items:
                  description: Patch is a strategic merge patch or a JSON 6902 patch.
                  properties:
                    patch:
                      description: Patch is the patch, as YAML or JSON text.
                      maxLength: 65536
                      minLength: 1
                      type: string
                    target:
                      description: Target picks the objects. A strategic merge patch
                        may name its object itself instead.
                      properties:
                        annotationSelector:
                          description: AnnotationSelector is the same on annotations.
                          maxLength: 317
                          type: string
                        group:
                          description: Group is a regular expression on the API group.
                          maxLength: 317
                          type: string
                        kind:
                          description: Kind is a regular expression on the kind.
                          maxLength: 317
                          type: string
                        labelSelector:
                          description: LabelSelector is a selector on labels, written
                            as for kubectl.
                          maxLength: 317
                          type: string
                        name:
                          description: Name is a regular expression on the name. It
                            may use placeholders.
                          maxLength: 317
                          type: string
                        namespace:
                          description: Namespace is a regular expression on the namespace.
                            It may use placeholders.
                          maxLength: 317
                          type: string
                        release:
                          description: |-
                            Release limits a patch to the objects of each tenant's release, or to those of the release that runs once.
                            Where there is no such second release, Shared picks the shared objects. Only a patch may have it. Absent: both.
                          enum:
                          - Copy
                          - Shared
                          type: string
                        version:
                          description: Version is a regular expression on the API
                            version.
                          maxLength: 317
                          type: string
                      type: object
                  required:
                  - patch
                  type: object
                maxItems: 64
                type: array
              paused:
                description: Paused stops every Context of the class.
                type: boolean
              rollout:
                description: Rollout spreads upgrades over waves, and halts a version
                  that fails.
                properties:
                  approved:
                    description: Approved lets versions into waves that need it.
                    items:
                      description: Approval lets one version into one wave.
                      properties:
                        version:
                          description: Version is a version, or the id that status
                            shows for another change.
                          maxLength: 128
                          type: string
                        wave:
                          description: Wave is the wave's name.
                          maxLength: 63
                          type: string
                      required:
                      - version
                      - wave
                      type: object
                    maxItems: 256
                    type: array
                  checks:
                    description: Checks catch a revision that is ready but wrong,
                      or that will never be ready.
                    properties:
                      disabled:
                        description: Disabled turns off any of Startup, Leader, Objects,
                          Refusals and Webhooks.
                        items:
                          description: CheckName names a check that is on by default.
                          enum:
                          - Startup
                          - Leader
                          - Objects
                          - Refusals
                          - Webhooks
                          type: string
                        maxItems: 8
                        type: array
                      objects:
                        description: Objects tunes the check that fails a revision
                          that breaks managed objects during a soak.
                        properties:
                          grace:
                            description: |-
                              Grace is how long an object may be not ready, or have an edit that the controller has not
                              observed, before it counts as broken. Absent: 2m.
                            maxLength: 24
                            pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                            type: string
                          maxBroken:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              MaxBroken is how many broken objects a namespace tolerates: a number, or a percentage of its
                              objects, rounded down. Absent: 0.
                            maxLength: 317
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a number from 0, or a percentage from
                                0% to 100%
                              rule: 'type(self) == int ? self >= 0 && self <= 1000000
                                : self.matches(''^([1-9]?[0-9]|100)%$'')'
                        type: object
                      probe:
                        description: Probe makes the controller do its job at the
                          start of a soak.
                        properties:
                          objects:
                            description: |-
                              Objects are manifests of namespaced kinds. ${PROBE} in them is a new name for each run. They may
                              also use the placeholders of a query.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 16
                            minItems: 1
                            type: array
                          timeout:
                            description: 'Timeout is how long the objects have to
                              become ready. Absent: 2m.'
                            maxLength: 24
                            pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                            type: string
                        required:
                        - objects
                        type: object
                      prometheus:
                        description: Prometheus fails a revision whose metrics leave
                          their bounds during a wave's soak.
                        properties:
                          headers:
                            additionalProperties:
                              maxLength: 317
                              type: string
                            description: |-
                              Headers are sent with each query, such as X-Scope-OrgID for Mimir. A value may use the
                              placeholders of a query. Credentials belong in secretRef.
                            maxProperties: 16
                            type: object
                          interval:
                            description: 'Interval is the time between two runs of
                              a query. At least 1s. Absent: 1m.'
                            maxLength: 24
                            pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                            type: string
                          queries:
                            description: Queries must all stay within their bounds.
                            items:
                              description: Query fails a revision on two results in
                                a row outside its bounds.
                              properties:
                                max:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Max is the highest value that passes.
                                    Put a fraction in quotes, such as "0.1".
                                  maxLength: 317
                                  x-kubernetes-int-or-string: true
                                min:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Min is the lowest value that passes.
                                    Put a fraction in quotes, such as "0.5".
                                  maxLength: 317
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: Name is what status and metrics call
                                    the query.
                                  maxLength: 63
                                  pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                  type: string
                                query:
                                  description: |-
                                    Query is PromQL that gives one number. It may use ${NAMESPACE}, ${CONTROLLER_NAMESPACE},
                                    ${INSTANCE} and ${VERSION}, and no other placeholder.
                                  maxLength: 4096
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              - query
                              type: object
                              x-kubernetes-validations:
                              - message: a query needs min, max or both
                                rule: has(self.min) || has(self.max)
                            maxItems: 16
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          secretRef:
                            description: |-
                              SecretRef names a Secret in the operator's namespace with the keys username and password, or
                              token, and optionally ca.crt. A password or a token needs an https:// URL.
                            properties:
                              name:
                                description: Name is the Secret's name.
                                maxLength: 317
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          url:
                            description: URL is the server's address, without /api/v1.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: must begin with http:// or https://, and hold
                                no password or query; put credentials in secretRef
                              rule: self.matches('^https?://[^/@?#]+(/[^?#]*)?$')
                        required:
                        - queries
                        - url
                        type: object
                      startup:
                        description: Startup tunes the check that fails a revision
                          before its progress deadline if its pod cannot start.
                        properties:
                          imagePull:
                            description: 'ImagePull is how long the pull of an image
                              may keep failing. Absent: 1m.'
                            maxLength: 24
                            pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                            type: string
                          restarts:
                            description: 'Restarts is how many restarts fail a pod
                              that is not ready. Absent: 3.'
                            format: int32
                            maximum: 1000
                            minimum: 1
                            type: integer
                        type: object
                    type: object
                  firstSoak:
                    description: |-
                      FirstSoak is how long one Context runs a change alone, if the first wave that has Contexts has
                      no soak of its own. 0s turns that off. Absent: 5m.
                    maxLength: 24
                    pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                    type: string
                  hold:
                    description: Hold begins no more swaps. Tenants' own edits and
                      rollbacks go on.
                    type: boolean
                  maxConcurrent:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxConcurrent limits the swaps under way: a number, or a percentage of the Contexts,
                      rounded up. Absent: 10%.
                    maxLength: 317
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1, or a percentage from 1% to
                        100%; to start no swaps, set hold
                      rule: 'type(self) == int ? self >= 1 && self <= 1000000 : self.matches(''^([1-9][0-9]?|100)%$'')'
                  maxFailures:
                    description: MaxFailures is how many failed namespaces are tolerated
                      before a version halts.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                  progressDeadline:
                    description: 'ProgressDeadline is how long a swap may take to
                      become ready. Absent: 10m.'
                    maxLength: 24
                    pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                    type: string
                  waves:
                    description: |-
                      Waves go in order. A namespace is in the first that matches it; the others form a last
                      wave called "rest".
                    items:
                      description: 'Wave is a group of namespaces: those that match
                        every filter that it sets.'
                      properties:
                        approval:
                          description: Approval is Automatic (the default) or Manual.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        name:
                          description: Name is what approvals and status call the
                            wave.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespaceSelector:
                          description: NamespaceSelector matches the namespace's labels.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    maxLength: 317
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      maxLength: 317
                                      type: string
                                    maxItems: 32
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 32
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                maxLength: 317
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              maxProperties: 32
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        namespaces:
                          description: Namespaces are globs on the namespace's name.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 256
                          type: array
                        optional:
                          description: |-
                            Optional lets a change pass while the wave has no Context. Otherwise an empty wave with a soak
                            makes the next one wait for an approval.
                          type: boolean
                        soak:
                          description: |-
                            Soak is how long the wave must run a version, healthy and without a restart, before the
                            next wave gets it.
                          maxLength: 24
                          pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              runOnce:
                description: |-
                  RunOnce picks parts of a chart or a base, such as its webhook server. They leave every copy, and are
                  taken once from a release in sharedNamespace.
                items:
                  description: Target picks objects of a package, as in kustomize.
                    Every field that is set must match.
                  properties:
                    annotationSelector:
                      description: AnnotationSelector is the same on annotations.
                      maxLength: 317
                      type: string
                    group:
                      description: Group is a regular expression on the API group.
                      maxLength: 317
                      type: string
                    kind:
                      description: Kind is a regular expression on the kind.
                      maxLength: 317
                      type: string
                    labelSelector:
                      description: LabelSelector is a selector on labels, written
                        as for kubectl.
                      maxLength: 317
                      type: string
                    name:
                      description: Name is a regular expression on the name. It may
                        use placeholders.
                      maxLength: 317
                      type: string
                    namespace:
                      description: Namespace is a regular expression on the namespace.
                        It may use placeholders.
                      maxLength: 317
                      type: string
                    release:
                      description: |-
                        Release limits a patch to the objects of each tenant's release, or to those of the release that runs once.
                        Where there is no such second release, Shared picks the shared objects. Only a patch may have it. Absent: both.
                      enum:
                      - Copy
                      - Shared
                      type: string
                    version:
                      description: Version is a regular expression on the API version.
                      maxLength: 317
                      type: string
                  type: object
                maxItems: 16
                type: array
              sharedNamespace:
                description: |-
                  SharedNamespace holds the shared objects where controllerNamespace differs by tenant.
                  Absent: stagger-<name>, which a plain package gets only if it needs one.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              sleep:
                description: 'Sleep scales a controller to zero while its namespace
                  gives it nothing to do. Absent: never.'
                properties:
                  after:
                    description: |-
                      After is how long that must have held while the controller was ready, at least a second.
                      Absent: 10m.
                    maxLength: 24
                    pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                    type: string
                  wakeEvery:
                    description: |-
                      WakeEvery wakes the controller at least this often, so that it can correct drift. Absent: only
                      a change wakes it.
                    maxLength: 24
                    pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                    type: string
                  when:
                    description: |-
                      When is Empty, for a namespace with no object of a managed kind; Settled, for one whose
                      objects are all ready and unchanged; or Never.
                    enum:
                    - Empty
                    - Settled
                    - Never
                    type: string
                required:
                - when
                type: object
                x-kubernetes-validations:
                - message: 'wakeEvery is only for when: Settled'
                  rule: '!has(self.wakeEvery) || self.when == ''Settled'''
              source:
                description: Source is where channels and packages are read.
                properties:
                  chart:
                    description: |-
                      Chart is the name of a Helm chart. It says that url is a chart repository or an OCI registry of
                      charts, whose versions other than prereleases are the channel stable.
                    maxLength: 63
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    type: string
                  files:
                    description: |-
                      Files are globs within a version's folder. Absent: *.yaml, *.yml and *.json, or every
                      file for a chart or a kustomize base.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 32
                    type: array
                  interval:
                    description: 'Interval is the time between reads, at least a second.
                      Absent: 5m, or 3s for the folder.'
                    maxLength: 24
                    pattern: ^(0|([0-9]{1,4}d)?([0-9]{1,4}(\.[0-9]+)?(ms|s|m|h))*)$
                    type: string
                  path:
                    description: Path is the folder within the source that holds the
                      channels.
                    maxLength: 317
                    type: string
                  ref:
                    description: 'Ref is the branch, tag or commit of a Git source.
                      Absent: its default branch.'
                    maxLength: 317
                    type: string
                  secretRef:
                    description: SecretRef names a Secret in the operator's namespace
                      with credentials and a CA.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        maxLength: 317
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: 'URL starts with https://, oci://, git+https:// or
                      git+ssh://. Absent: the operator''s --channels folder.'
                    maxLength: 2048
                    pattern: ^(https|oci|git\+https|git\+ssh)://.+$
                    type: string
                  verify:
                    description: 'Verify accepts only artifacts and charts that cosign
                      has signed. Absent: nothing is verified.'
                    properties:
                      identities:
                        description: 'Identities are the keyless signers to accept.
                          Absent: only the Secret''s public keys count.'
                        items:
                          description: Identity matches the certificate of a keyless
                            signature.
                          properties:
                            issuer:
                              description: Issuer is a regular expression that must
                                match the whole URL of the OIDC issuer.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            subject:
                              description: Subject is a regular expression that must
                                match the signer's whole email address or URL.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          required:
                          - issuer
                          - subject
                          type: object
                        maxItems: 16
                        type: array
                      secretRef:
                        description: |-
                          SecretRef names a Secret in the operator's namespace. It holds public keys, under names that
                          end in .pub, or for keyless signatures trusted_root.json.
                        properties:
                          name:
                            description: Name is the Secret's name.
                            maxLength: 317
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                type: object
                x-kubernetes-validations:
                - message: verify needs a url that starts with oci://, because only
                    OCI artifacts and charts are signed
                  rule: '!has(self.verify) || has(self.url) && self.url.startsWith(''oci://'')'
              tenantMay:
                description: 'TenantMay lists what tenants may do. Absent: all three.
                  Empty: nothing.'
                items:
                  description: Permission is something that a class may let its tenants
                    do.
                  enum:
                  - Pause
                  - Pin
                  - Schedule
                  type: string
                maxItems: 3
                type: array
              tenantSecrets:
                description: |-
                  TenantSecrets names Secrets that each tenant creates in its own namespace. Stagger copies their
                  data into the controller's namespace, and restarts the controller when it changes.
                items:
                  maxLength: 253
                  type: string
                maxItems: 16
                type: array
              tenantValues:
                description: 'TenantValues names the values that a Context may set.
                  Absent: none.'
                items:
                  maxLength: 317
                  type: string
                maxItems: 64
                type: array
              values:
                additionalProperties:
                  maxLength: 4096
                  type: string
                description: Values fill placeholders, over the package's defaults.
                  They may use placeholders too.
                maxProperties: 128
                type: object
              valuesFromNamespace:
                description: |-
                  ValuesFromNamespace take values from labels and annotations of the tenant's Namespace. They go
                  over the class's and the overrides' values, and are plain text.
                items:
                  description: |-
                    NamespaceValue takes one value from the tenant's Namespace. Where the Namespace lacks the key, the
                    value is that of the overrides, the class or the package.
                  properties:
                    annotation:
                      description: Annotation is the key of an annotation.
                      maxLength: 317
                      minLength: 1
                      type: string
                    label:
                      description: Label is the key of a label.
                      maxLength: 317
                      minLength: 1
                      type: string
                    name:
                      description: Name is the value's name, as in its placeholder.
                      maxLength: 317
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set either label or annotation
                    rule: has(self.label) != has(self.annotation)
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - message: source.chart needs allowedVersions, such as '>=1.2.0 <2', so
                that a new major version does not roll out by itself
              rule: '!has(self.source) || !has(self.source.chart) || has(self.allowedVersions)
                && size(self.allowedVersions) > 0'
            - message: a class is either a chart or a kustomize base; remove kustomize,
                or helm and source.chart
              rule: '!has(self.kustomize) || !(has(self.helm) || has(self.source)
                && has(self.source.chart))'
            - message: 'tenantSecrets, logReaders and namespaceLabels need a namespace
                for each copy, such as controllerNamespace: stagger-${INSTANCE}'
              rule: '!(has(self.tenantSecrets) && size(self.tenantSecrets) > 0 ||
                has(self.logReaders) && size(self.logReaders) > 0 || has(self.namespaceLabels)
                && size(self.namespaceLabels) > 0) || !has(self.controllerNamespace)
                || self.controllerNamespace.contains(''${'') && !(self.controllerNamespace
                in [''${NAMESPACE}'', ''${NAMESPACE?}''])'
            - message: 'classSecrets needs a namespace for each copy, where no tenant
                can read them, such as controllerNamespace: stagger-${INSTANCE}'
              rule: '!has(self.classSecrets) || size(self.classSecrets) == 0 || !has(self.controllerNamespace)
                || self.controllerNamespace.contains(''${'') && !(self.controllerNamespace
                in [''${NAMESPACE}'', ''${NAMESPACE?}''])'
          status:
            default:
              observedGeneration: 0
            description: ControllerClassStatus is what Stagger observed. It is written
              at most every five seconds.
            properties:
              borrowed:
                description: Borrowed counts, by their owner, the shared objects that
                  the class uses but leaves to somebody else.
                items:
                  description: BorrowedObjects are shared objects of one owner that
                    a class uses and never writes.
                  properties:
                    class:
                      description: Class is the class that owns them. It is empty
                        if Stagger has not applied them.
                      type: string
                    first:
                      description: First names one of them.
                      type: string
                    objects:
                      description: Objects counts them.
                      format: int32
                      type: integer
                  required:
                  - first
                  - objects
                  type: object
                type: array
              conditions:
                description: Conditions are Ready, SourceReady, UpToDate, Suspended,
                  Reconciling and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              contexts:
                description: Contexts counts the class's Contexts.
                format: int32
                type: integer
              controllerNamespace:
                description: ControllerNamespace is where the class's controllers
                  run, with its placeholder. It never changes.
                type: string
              halts:
                description: |-
                  Halts are the 16 latest halts, the latest first. Unlike rollouts, they include versions that
                  a newer one has superseded.
                items:
                  description: HaltStatus is a version, or another change, that no
                    Context takes until an admin retries it.
                  properties:
                    kind:
                      description: Kind is as in a rollout's status.
                      type: string
                    message:
                      description: Message says why it halted.
                      type: string
                    offeredIn:
                      description: OfferedIn names the channels that still offer the
                        version, separated by commas.
                      type: string
                    version:
                      description: Version is the version, or the id of the other
                        change.
                      type: string
                  required:
                  - message
                  - version
                  type: object
                maxItems: 16
                type: array
              lastHandledReconcile:
                description: LastHandledReconcile echoes the annotation stagger.dev/reconcile.
                type: string
              lastHandledRetry:
                description: LastHandledRetry echoes the annotation stagger.dev/retry.
                type: string
              notifications:
                description: Notifications says how sending to each receiver goes.
                items:
                  description: ReceiverStatus says how sending to one receiver goes.
                  properties:
                    error:
                      description: Error says why the last attempt failed. It is empty
                        once an attempt succeeds.
                      type: string
                    failingSince:
                      description: FailingSince is the time of the first attempt that
                        failed since the last success.
                      format: date-time
                      type: string
                    format:
                      description: Format is the receiver's format.
                      enum:
                      - Slack
                      - Teams
                      - CloudEvents
                      type: string
                    lastHandledTest:
                      description: LastHandledTest echoes the annotation stagger.dev/test-notification
                        once that test has ended.
                      type: string
                    note:
                      description: Note says how many messages Stagger gave up on.
                        It stays for a week, or until a test succeeds.
                      type: string
                    secret:
                      description: Secret is the name of the receiver's Secret.
                      type: string
                    testError:
                      description: TestError says why that test failed.
                      type: string
                    waiting:
                      description: Waiting counts the messages that a failing receiver
                        has still to get.
                      format: int32
                      type: integer
                  required:
                  - format
                  - secret
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              releasedVersion:
                description: ReleasedVersion is the newest version that has been released
                  in any channel.
                type: string
              rollouts:
                description: |-
                  Rollouts are the versions and settings that are on their way or halted, and the newest
                  of each channel.
                items:
                  description: RolloutStatus is the progress of one version in one
                    channel, or of another change of the admin's.
                  properties:
                    channel:
                      description: Channel is the channel that lists the version.
                        It is empty for other changes.
                      type: string
                    command:
                      description: Command ends the wait, where a person can do that.
                      type: string
                    kind:
                      description: Kind is Version, Settings, TenantValues, Namespace,
                        IgnoreRules or Correction.
                      type: string
                    message:
                      description: Message says why it halted, failed or was refused,
                        or what it waits for.
                      type: string
                    state:
                      description: State is Progressing, Complete, Halted, Failed
                        or Refused.
                      type: string
                    version:
                      description: Version is the version, or the id of the other
                        change.
                      type: string
                    waves:
                      description: Waves is the progress of each wave.
                      items:
                        description: WaveStatus is the progress of one wave.
                        properties:
                          canaries:
                            description: |-
                              Canaries name the Contexts that Stagger has chosen to take the version alone, while the others
                              of the wave wait. The last is the latest.
                            items:
                              type: string
                            maxItems: 10
                            type: array
                          failed:
                            description: Failed counts those of the skipped that were
                              rolled back.
                            format: int32
                            type: integer
                          failedNamespaces:
                            description: FailedNamespaces names up to ten of the failed.
                            items:
                              type: string
                            maxItems: 10
                            type: array
                          failure:
                            description: Failure says why the first of the wave's
                              Contexts that was rolled back has failed.
                            type: string
                          name:
                            description: Name is the wave's name.
                            type: string
                          namespaces:
                            description: Namespaces names up to ten of the namespaces
                              that it waits for.
                            items:
                              type: string
                            maxItems: 10
                            type: array
                          needsApproval:
                            description: NeedsApproval is true while only an entry
                              in approved keeps the version out.
                            type: boolean
                          reached:
                            description: Reached is true once the wave's Contexts
                              may take the version.
                            type: boolean
                          skipped:
                            description: Skipped counts those that neither block the
                              wave nor prove the version.
                            format: int32
                            type: integer
                          skippedBecause:
                            description: SkippedBecause counts those of the skipped
                              that have not failed, by their reason.
                            items:
                              description: SkipCount is how many of a wave's Contexts
                                are skipped for one reason.
                              properties:
                                contexts:
                                  description: Contexts counts them.
                                  format: int32
                                  type: integer
                                later:
                                  description: Later is true if they take the change
                                    once that reason has passed.
                                  type: boolean
                                reason:
                                  description: Reason is a few words, such as "pinned"
                                    or "stopped".
                                  type: string
                              required:
                              - contexts
                              - reason
                              type: object
                            maxItems: 32
                            type: array
                          total:
                            description: Total counts the wave's Contexts.
                            format: int32
                            type: integer
                          unproved:
                            description: Unproved is true if it needs that approval
                              because no soak has proved the version.
                            type: boolean
                          updated:
                            description: Updated counts those that run the version
                              and have been ready on it.
                            format: int32
                            type: integer
                          waitingFor:
                            description: WaitingFor says what the wave waits for.
                            type: string
                        required:
                        - name
                        - reached
                        - total
                        - updated
                        type: object
                      type: array
                  required:
                  - state
                  - version
                  type: object
                type: array
              settings:
                description: Settings is the id of the class's values and patches
                  as they stand.
                type: string
              sharedVersion:
                description: SharedVersion is the version that the shared objects
                  come from.
                type: string
              sharedVersionMessage:
                description: SharedVersionMessage says why that is not the released
                  version, whenever it is not.
                type: string
              signatures:
                description: Signatures say who signed each stored version, newest
                  first, if source.verify is set.
                items:
                  description: VersionSignature says who signed the stored package
                    of a version.
                  properties:
                    signer:
                      description: |-
                        Signer names a key and its fingerprint, or a keyless subject and its issuer. Absent: the
                        package has not been verified, and no Context moves to it except in a rollback.
                      type: string
                    version:
                      description: Version is the version.
                      type: string
                  required:
                  - version
                  type: object
                type: array
              untestedWebhooks:
                description: |-
                  UntestedWebhooks lists the first ten of the package's webhooks that could not be tested when the
                  shared objects last changed, each with the reason.
                items:
                  type: string
                maxItems: 10
                type: array
              versions:
                description: Versions counts the Contexts on each version, newest
                  first.
                items:
                  description: VersionCount counts the Contexts on one version.
                  properties:
                    contexts:
                      description: Contexts counts the Contexts whose currentVersion
                        it is.
                      format: int32
                      type: integer
                    version:
                      description: Version is the version.
                      type: string
                  required:
                  - contexts
                  - version
                  type: object
                type: array
              warnings:
                description: |-
                  Warnings name CRDs that a Helm release could delete or that have vanished, versions in the source
                  that are skipped, and the first ten findings of kubectl stagger check for the newest accepted version.
                items:
                  type: string
                type: array
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name must be a DNS label of at most 40 characters
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')
        - message: spec.controllerNamespace is immutable, and can only be written
            out as status.controllerNamespace shows it; create another class to move
            the controllers
          rule: 'has(self.spec) && has(self.spec.controllerNamespace) ? (has(oldSelf.spec)
            && has(oldSelf.spec.controllerNamespace) ? self.spec.controllerNamespace
            == oldSelf.spec.controllerNamespace : self.spec.controllerNamespace in
            [''stagger-${INSTANCE}'', ''stagger-'' + self.metadata.name]) : !has(oldSelf.spec)
            || !has(oldSelf.spec.controllerNamespace) || oldSelf.spec.controllerNamespace
            in [''stagger-${INSTANCE}'', ''stagger-'' + self.metadata.name]'
    served: true
    storage: true
    subresources:
      status: {}

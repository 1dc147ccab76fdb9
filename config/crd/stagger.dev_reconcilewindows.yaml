apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: reconcilewindows.stagger.dev
spec:
  group: stagger.dev
  names:
    categories:
    - stagger
    kind: ReconcileWindow
    listKind: ReconcileWindowList
    plural: reconcilewindows
    shortNames:
    - rw
    singular: reconcilewindow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.active
      name: Active
      type: boolean
    - jsonPath: .status.nextChange
      name: Next change
      type: string
    - jsonPath: .status.contexts
      name: Contexts
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ReconcileWindow defines windows for the Contexts of its namespace.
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
            description: ReconcileWindowSpec is the spec of both kinds of window object.
            properties:
              appliesTo:
                description: 'AppliesTo picks Contexts. Absent: only those that refer
                  to this object. Empty: all.'
                properties:
                  clusters:
                    description: |-
                      Clusters are globs on the operator's --cluster-name. Without that name, the windows apply.
                      On the cluster kind only.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 64
                    type: array
                  contexts:
                    description: Contexts are globs on the Context's name.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 64
                    type: array
                  namespaceSelector:
                    description: NamespaceSelector matches the namespace's labels.
                      On the cluster kind only.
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
                    description: Namespaces are globs on the namespace's name. On
                      the cluster kind only.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 256
                    type: array
                type: object
              objects:
                description: Objects limits the windows to these objects, and leaves
                  the controller running.
                items:
                  description: ObjectSelector picks objects of one managed kind.
                  properties:
                    group:
                      description: Group is the kind's API group, empty for the core
                        group.
                      maxLength: 317
                      type: string
                    kind:
                      description: Kind is the kind's name.
                      maxLength: 63
                      minLength: 1
                      type: string
                    names:
                      description: 'Names are globs on the object''s name. Absent:
                        any.'
                      items:
                        maxLength: 317
                        type: string
                      maxItems: 32
                      type: array
                    selector:
                      description: 'Selector matches the object''s labels. Absent:
                        any.'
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
                  required:
                  - kind
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              windows:
                description: Windows are the stretches of time.
                items:
                  description: Window is a stretch of time, recurring (schedule and
                    duration) or not (start, end or both).
                  properties:
                    blocks:
                      description: 'Blocks is Running (the default), or Upgrades:
                        the controller runs on and swaps wait.'
                      enum:
                      - Running
                      - Upgrades
                      type: string
                    description:
                      description: Description is shown wherever the window is.
                      maxLength: 256
                      type: string
                    duration:
                      description: Duration is how long each occurrence lasts, such
                        as 90m, 62h or 2d. At least a minute.
                      maxLength: 32
                      type: string
                    end:
                      description: End is the first instant after a window that does
                        not recur, in RFC 3339.
                      format: date-time
                      maxLength: 40
                      type: string
                    kind:
                      description: Kind is allow or deny, in either letter case.
                      maxLength: 5
                      pattern: ^([Aa][Ll][Ll][Oo][Ww]|[Dd][Ee][Nn][Yy])$
                      type: string
                    manualSync:
                      description: ManualSync lets the annotation stagger.dev/run-until
                        open the window.
                      type: boolean
                    schedule:
                      description: Schedule gives the starts, in five cron fields.
                      maxLength: 256
                      type: string
                    start:
                      description: Start is the first instant of a window that does
                        not recur, in RFC 3339.
                      format: date-time
                      maxLength: 40
                      type: string
                    timeZone:
                      description: 'TimeZone is the IANA zone of the schedule. Absent:
                        UTC.'
                      maxLength: 64
                      type: string
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: a window has either schedule and duration, or start and/or
                      end
                    rule: has(self.schedule) != (has(self.start) || has(self.end))
                  - message: schedule and duration go together
                    rule: has(self.schedule) == has(self.duration)
                maxItems: 32
                type: array
            type: object
            x-kubernetes-validations:
            - message: appliesTo.namespaces, namespaceSelector and clusters are for
                a ClusterReconcileWindow only
              rule: '!has(self.appliesTo) || !(has(self.appliesTo.namespaces) || has(self.appliesTo.namespaceSelector)
                || has(self.appliesTo.clusters))'
          status:
            default:
              observedGeneration: 0
            description: ReconcileWindowStatus is the status of both kinds of window
              object.
            properties:
              active:
                description: Active is true while any of the windows is.
                type: boolean
              conditions:
                description: Conditions are Ready and Stalled.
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
                description: Contexts counts the Contexts that the windows reach.
                format: int32
                type: integer
              lastValid:
                description: LastValid is the last spec that could be read. It stays
                  in force while the spec cannot.
                properties:
                  appliesTo:
                    description: 'AppliesTo picks Contexts. Absent: only those that
                      refer to this object. Empty: all.'
                    properties:
                      clusters:
                        description: |-
                          Clusters are globs on the operator's --cluster-name. Without that name, the windows apply.
                          On the cluster kind only.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                      contexts:
                        description: Contexts are globs on the Context's name.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                      namespaceSelector:
                        description: NamespaceSelector matches the namespace's labels.
                          On the cluster kind only.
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
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      namespaces:
                        description: Namespaces are globs on the namespace's name.
                          On the cluster kind only.
                        items:
                          type: string
                        maxItems: 256
                        type: array
                    type: object
                  objects:
                    description: Objects limits the windows to these objects, and
                      leaves the controller running.
                    items:
                      description: ObjectSelector picks objects of one managed kind.
                      properties:
                        group:
                          description: Group is the kind's API group, empty for the
                            core group.
                          type: string
                        kind:
                          description: Kind is the kind's name.
                          maxLength: 63
                          minLength: 1
                          type: string
                        names:
                          description: 'Names are globs on the object''s name. Absent:
                            any.'
                          items:
                            type: string
                          maxItems: 32
                          type: array
                        selector:
                          description: 'Selector matches the object''s labels. Absent:
                            any.'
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
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - kind
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                  windows:
                    description: Windows are the stretches of time.
                    items:
                      description: Window is a stretch of time, recurring (schedule
                        and duration) or not (start, end or both).
                      properties:
                        blocks:
                          description: 'Blocks is Running (the default), or Upgrades:
                            the controller runs on and swaps wait.'
                          enum:
                          - Running
                          - Upgrades
                          type: string
                        description:
                          description: Description is shown wherever the window is.
                          maxLength: 256
                          type: string
                        duration:
                          description: Duration is how long each occurrence lasts,
                            such as 90m, 62h or 2d. At least a minute.
                          maxLength: 32
                          type: string
                        end:
                          description: End is the first instant after a window that
                            does not recur, in RFC 3339.
                          format: date-time
                          maxLength: 40
                          type: string
                        kind:
                          description: Kind is allow or deny, in either letter case.
                          maxLength: 5
                          pattern: ^([Aa][Ll][Ll][Oo][Ww]|[Dd][Ee][Nn][Yy])$
                          type: string
                        manualSync:
                          description: ManualSync lets the annotation stagger.dev/run-until
                            open the window.
                          type: boolean
                        schedule:
                          description: Schedule gives the starts, in five cron fields.
                          maxLength: 256
                          type: string
                        start:
                          description: Start is the first instant of a window that
                            does not recur, in RFC 3339.
                          format: date-time
                          maxLength: 40
                          type: string
                        timeZone:
                          description: 'TimeZone is the IANA zone of the schedule.
                            Absent: UTC.'
                          maxLength: 64
                          type: string
                      required:
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: a window has either schedule and duration, or start
                          and/or end
                        rule: has(self.schedule) != (has(self.start) || has(self.end))
                      - message: schedule and duration go together
                        rule: has(self.schedule) == has(self.duration)
                    maxItems: 32
                    type: array
                type: object
              nextChange:
                description: NextChange is when Active next changes.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

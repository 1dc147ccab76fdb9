apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: contexts.stagger.dev
spec:
  group: stagger.dev
  names:
    categories:
    - stagger
    kind: Context
    listKind: ContextList
    plural: contexts
    shortNames:
    - ctx
    singular: context
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.currentVersion
      name: Current
      type: string
    - jsonPath: .status.targetVersion
      name: Target
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.nextTransition
      name: Next transition
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.sleep.since
      name: Asleep for
      priority: 1
      type: date
    - jsonPath: .status.sleep.lastWakeUp.cause
      name: Last woken by
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Context asks for one copy of a controller for its namespace. Its name is the name of its
          ControllerClass.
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
            description: ContextSpec is what a tenant asks for. What the class does
              not allow is ignored and reported.
            properties:
              channel:
                description: 'Channel is one of the class''s channels. Absent: its
                  first.'
                maxLength: 63
                type: string
              deletionPolicy:
                description: DeletionPolicy is Drain (the default) or Abandon.
                enum:
                - Drain
                - Abandon
                type: string
              paused:
                description: Paused scales the controller to zero.
                type: boolean
              values:
                additionalProperties:
                  maxLength: 4096
                  type: string
                description: Values fill the package's placeholders, as far as the
                  class's tenantValues allow.
                maxProperties: 64
                type: object
              version:
                description: |-
                  Version is an exact version ("1.2.3") or a semver range ("~1.2"). Absent: the newest in
                  the channel.
                maxLength: 128
                type: string
              windowRefs:
                description: WindowRefs add the windows of other objects, whatever
                  their filters say.
                items:
                  description: WindowRef refers to window objects, by name or by label.
                  properties:
                    kind:
                      description: Kind is ReconcileWindow (the default) or ClusterReconcileWindow.
                      enum:
                      - ReconcileWindow
                      - ClusterReconcileWindow
                      type: string
                    name:
                      description: Name names one object, which must exist.
                      maxLength: 253
                      minLength: 1
                      type: string
                    selector:
                      description: Selector takes every object that it matches, which
                        may be none.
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
                  type: object
                  x-kubernetes-validations:
                  - message: a reference has either a name or a selector
                    rule: has(self.name) != has(self.selector)
                maxItems: 16
                type: array
              windows:
                description: Windows say when the controller may run or be upgraded.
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
          status:
            default:
              observedGeneration: 0
            description: |-
              ContextStatus is what Stagger observed. Stagger keeps its own record elsewhere, so a Context
              restored without it loses nothing.
            properties:
              availableVersions:
                description: AvailableVersions are the versions that this tenant may
                  choose, newest first.
                items:
                  type: string
                maxItems: 32
                type: array
              checks:
                description: |-
                  Checks are the results of the class's rollout.checks: as they stand during a soak, and
                  afterwards as they ended.
                items:
                  description: CheckStatus is the result of one check for a Context's
                    latest revision.
                  properties:
                    message:
                      description: Message says what the check saw.
                      type: string
                    name:
                      description: Name is startup, leader, objects, refusals, probe,
                        or "query/" and the query's name.
                      type: string
                    objects:
                      description: Objects is how many managed objects the objects
                        check saw.
                      format: int32
                      type: integer
                    state:
                      description: State is Passing, Waiting, Inconclusive or Failed.
                      type: string
                  required:
                  - message
                  - name
                  - state
                  type: object
                maxItems: 32
                type: array
              conditions:
                description: Conditions are Ready, Paused, Sleeping, Suspended, UpToDate,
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
              controllerNamespace:
                description: ControllerNamespace is where this tenant's copy of the
                  controller runs.
                type: string
              currentVersion:
                description: CurrentVersion is the last version that became ready.
                type: string
              failedChange:
                description: FailedChange is set while a change that has failed or
                  is halted keeps the Context back.
                properties:
                  halted:
                    description: Halted is true if it is halted for the whole class,
                      so that only an admin can retry it.
                    type: boolean
                  id:
                    description: ID is the version, or the id of another change.
                    type: string
                required:
                - id
                type: object
              ignored:
                description: |-
                  Ignored lists the tenant's settings that have no effect, because the class does not allow
                  them or the namespace is being deleted.
                items:
                  description: IgnoredSetting is something that a tenant has set,
                    and that has no effect.
                  properties:
                    message:
                      description: Message says why it is ignored.
                      type: string
                    setting:
                      description: |-
                        Setting is a field such as spec.paused, an annotation's key such as stagger.dev/pause, or
                        ReconcileWindow for the namespace's window objects.
                      type: string
                  required:
                  - message
                  - setting
                  type: object
                maxItems: 32
                type: array
              lastHandledReconcile:
                description: LastHandledReconcile echoes the annotation stagger.dev/reconcile.
                type: string
              lastKnownGood:
                description: LastKnownGood is what a rollback would lead to.
                properties:
                  settings:
                    description: Settings is the id of the class's values and patches.
                    type: string
                  version:
                    description: Version is the package's version.
                    type: string
                required:
                - settings
                - version
                type: object
              nextTransition:
                description: NextTransition is when a window or an expiry next changes
                  the Context's state.
                format: date-time
                type: string
              nextTransitionType:
                description: |-
                  NextTransitionType says what happens then: Stop, Start, SuspensionEnds, UpgradesOpen or
                  UpgradesClose.
                type: string
              notes:
                description: Notes are remarks for a person, such as on expired annotations
                  and unreadable times.
                items:
                  type: string
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is Pending, Progressing, Running, Stopping, Paused,
                  Sleeping, Suspended, Draining or Stalled.
                type: string
              refusals:
                description: |-
                  Refusals are the requests of a controller behind the proxy that RBAC refused, when its log was last
                  read. That is half a minute after a start, at the end of a soak, and on stagger.dev/reconcile.
                items:
                  description: Refusal is something that a controller behind the proxy
                    asks for, and that RBAC does not allow.
                  properties:
                    request:
                      description: Request says what was refused, such as "list secrets
                        in the namespace team-a".
                      type: string
                    rule:
                      description: |-
                        Rule would allow it, as YAML. A request in a namespace needs it in the package's role, and any other
                        in the class's clusterRules.
                      type: string
                  required:
                  - request
                  - rule
                  type: object
                maxItems: 32
                type: array
              restrictions:
                description: |-
                  Restrictions are the pauses, suspensions and closed windows that are in force, in that
                  order. Of each type of window, it lists at most 8 of the admin's and 8 of the tenant's.
                items:
                  description: Restriction is a pause, a suspension or a closed window
                    that is in force for a Context.
                  properties:
                    byAdmin:
                      description: ByAdmin is true if only an admin can remove the
                        restriction.
                      type: boolean
                    inSpec:
                      description: InSpec is true for a pause that comes from spec.paused
                        and not from an annotation.
                      type: boolean
                    message:
                      description: Message says the same for people, and how to end
                        the restriction.
                      type: string
                    reason:
                      description: Reason is the first 256 characters of the reason
                        annotation, or of the window's description.
                      type: string
                    setOn:
                      description: SetOn is the object that has the annotation, the
                        field or the window.
                      properties:
                        kind:
                          description: Kind is Context, Namespace, ControllerClass,
                            ReconcileWindow or ClusterReconcileWindow.
                          type: string
                        name:
                          description: Name is that object's name.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type:
                      description: |-
                        Type is Pause, Suspension, Window (the controller is stopped) or UpgradeWindow (only its
                        upgrades wait).
                      type: string
                    until:
                      description: |-
                        Until is when the restriction ends by itself. For a window, that is when it and the windows
                        that combine with it next open. Absent: no end is in sight.
                      format: date-time
                      type: string
                  required:
                  - message
                  - setOn
                  - type
                  type: object
                maxItems: 64
                type: array
              sleep:
                description: Sleep is set where the class lets the controller sleep.
                properties:
                  freedCPU:
                    anyOf:
                    - type: integer
                    - type: string
                    description: FreedCPU is the CPU that its pods would request if
                      it were awake.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  freedMemory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: FreedMemory is the memory that its pods would request
                      if it were awake.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  lastChanged:
                    description: LastChanged names the managed object that changed
                      last, while the controller is idle and not yet asleep.
                    type: string
                  lastWakeUp:
                    description: LastWakeUp is what woke it last.
                    properties:
                      cause:
                        description: Cause is ObjectChanged, MarkerRemoved, Requested,
                          Periodic, Rollout, Deletion or CannotSleep.
                        type: string
                      message:
                        description: Message says more, such as which object changed.
                        type: string
                      time:
                        description: Time is when Stagger noticed the cause.
                        format: date-time
                        type: string
                    required:
                    - cause
                    - message
                    - time
                    type: object
                  nextWakeUp:
                    description: NextWakeUp is when wakeEvery wakes it.
                    format: date-time
                    type: string
                  since:
                    description: Since is when the controller fell asleep. It is absent
                      while the controller is awake.
                    format: date-time
                    type: string
                type: object
              targetVersion:
                description: TargetVersion is the version that the Context is headed
                  for, even while that has to wait.
                type: string
              tenantMayNot:
                description: TenantMayNot lists what the class's tenantMay leaves
                  out.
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
              unlistedWindows:
                description: UnlistedWindows counts the windows that apply but that
                  windows has no room for.
                format: int32
                type: integer
              versionOverride:
                description: VersionOverride is the version or range that one of the
                  class's overrides sets in place of spec.version.
                type: string
              wave:
                description: Wave is the wave of the class's rollout that this namespace
                  is in.
                type: string
              windows:
                description: Windows lists the windows that apply.
                items:
                  description: AppliedWindow is a window that applies to a Context,
                    with its origin and state.
                  properties:
                    active:
                      description: Active is true inside the window.
                      type: boolean
                    blocks:
                      description: 'Blocks is Running (the default), or Upgrades:
                        the controller runs on and swaps wait.'
                      enum:
                      - Running
                      - Upgrades
                      type: string
                    clusterUnknown:
                      description: |-
                        ClusterUnknown is true for a window that names clusters while the operator has no --cluster-name.
                        It closes what it would close in those clusters, and opens nothing.
                      type: boolean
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
                    error:
                      description: Error says why the window cannot be read.
                      type: string
                    imposed:
                      description: Imposed is true for a window that the admin imposes,
                        which no tenant gets past.
                      type: boolean
                    kind:
                      description: Kind is allow or deny, in either letter case.
                      maxLength: 5
                      pattern: ^([Aa][Ll][Ll][Oo][Ww]|[Dd][Ee][Nn][Yy])$
                      type: string
                    manualSync:
                      description: ManualSync lets the annotation stagger.dev/run-until
                        open the window.
                      type: boolean
                    nextChange:
                      description: NextChange is when Active next changes.
                      format: date-time
                      type: string
                    objects:
                      description: Objects are what the window holds, if not the whole
                        controller.
                      items:
                        description: ObjectSelector picks objects of one managed kind.
                        properties:
                          group:
                            description: Group is the kind's API group, empty for
                              the core group.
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
                      type: array
                    origin:
                      description: Origin is the object that defines the window.
                      properties:
                        kind:
                          description: Kind is Context, ReconcileWindow or ClusterReconcileWindow.
                          type: string
                        name:
                          description: Name is that object's name.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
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
                  - active
                  - kind
                  - origin
                  type: object
                  x-kubernetes-validations:
                  - message: a window has either schedule and duration, or start and/or
                      end
                    rule: has(self.schedule) != (has(self.start) || has(self.end))
                  - message: schedule and duration go together
                    rule: has(self.schedule) == has(self.duration)
                maxItems: 64
                type: array
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'a Context is named after its ControllerClass: a DNS label of at
            most 40 characters'
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}

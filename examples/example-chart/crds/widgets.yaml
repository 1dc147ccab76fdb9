apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.stagger.dev
spec:
  group: example.stagger.dev
  scope: Namespaced
  names:
    kind: Widget
    listKind: WidgetList
    plural: widgets
    singular: widget
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Message, type: string, jsonPath: .spec.message}
    - {name: Observed, type: string, jsonPath: .status.observedMessage}
    - {name: Controller, type: string, jsonPath: .status.controllerVersion}
    - {name: Suspended, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Suspended")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: A Widget keeps its message in a ConfigMap of the same name.
        type: object
        properties:
          spec:
            type: object
            properties:
              message: {type: string, maxLength: 4096}
          status:
            type: object
            properties:
              controllerVersion: {type: string}
              observedMessage: {type: string}
              observedGeneration: {type: integer, format: int64}
              lastHandledReconcile: {type: string}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}

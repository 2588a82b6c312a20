# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: canaryconfigs.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: CanaryConfig
    listKind: CanaryConfigList
    plural: canaryconfigs
    singular: canaryconfig
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Trigger, type: string, jsonPath: .spec.trigger}
        - {name: New, type: string, jsonPath: .spec.newfunction}
        - {name: Old, type: string, jsonPath: .spec.oldfunction}
        - {name: Status, type: string, jsonPath: .status.status}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A stepwise move of a route's calls from one function to another, and back if that
            one fails.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [trigger, newfunction, oldfunction]
              properties:
                trigger:
                  description: An HTTPTrigger in this namespace, with a weight for each function.
                  type: string
                newfunction:
                  description: The function that gains calls.
                  type: string
                oldfunction:
                  description: The function that loses them.
                  type: string
                weightincrement:
                  description: The weight that each step moves, from 1 to 100.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                duration:
                  description: The time between steps, such as 2m. At least 1s.
                  type: string
                failurethreshold:
                  description: >-
                    The percentage of failed calls above which all go back to oldfunction.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                failureType:
                  description: What counts as a failure. The only kind is status-code.
                  type: string
            status:
              description: Written by the node.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration:
                  description: The generation that the conditions describe.
                  type: integer
                  format: int64
                status:
                  description: One of pending, succeeded, failed and aborted.
                  type: string
                conditions:
                  description: >-
                    Progressing is true while it runs, and Ready once it has succeeded. Their
                    message says what it last found, or why it stopped.
                  type: array
                  nullable: true
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status:
                        type: string
                        enum: ["True", "False", Unknown]
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime:
                        type: string
                        format: date-time
                        nullable: true

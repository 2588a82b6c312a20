# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: timetriggers.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: TimeTrigger
    listKind: TimeTriggerList
    plural: timetriggers
    singular: timetrigger
    shortNames: [tt]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Cron, type: string, jsonPath: .spec.cron}
        - {name: Function, type: string, jsonPath: .spec.functionref.name}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Calls to a function on a schedule.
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
              required: [cron, functionref]
              properties:
                cron:
                  description: >-
                    Five cron fields, six with the second first, or a descriptor such as @every 1m.
                    A leading CRON_TZ=Europe/Paris gives the zone.
                  type: string
                functionref:
                  description: What is called, in this namespace.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [type]
                  properties:
                    type:
                      type: string
                      enum: [name, function-weights]
                    name:
                      description: The function, for the type name.
                      type: string
                    alias:
                      description: An alias of that function, in place of its live version.
                      type: string
                    version:
                      description: One of its versions, such as orders-v3.
                      type: string
                    functionweights:
                      description: Only an HTTPTrigger uses weights.
                      type: object
                      nullable: true
                      additionalProperties:
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                method:
                  description: The method of the calls. The default is POST.
                  type: string
                subpath:
                  description: The path that the function is called with. The default is /.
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
                conditions:
                  description: Ready and Scheduled say whether it runs, and if not, why.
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

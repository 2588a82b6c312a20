# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kuberneteswatchtriggers.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: KubernetesWatchTrigger
    listKind: KubernetesWatchTriggerList
    plural: kuberneteswatchtriggers
    singular: kuberneteswatchtrigger
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.type}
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
          description: A call to a function for each change to Kubernetes objects.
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
              required: [namespace, type, functionref]
              properties:
                namespace:
                  description: Where to watch, which must be this object's own namespace.
                  type: string
                type:
                  description: One of pod, service, replicationcontroller and job, in any case.
                  type: string
                labelselector:
                  description: Labels that the objects must have.
                  type: object
                  nullable: true
                  additionalProperties: {type: string}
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
                  description: Ready and Subscribed say whether it runs, and if not, why.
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

# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: messagequeuetriggers.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: MessageQueueTrigger
    listKind: MessageQueueTriggerList
    plural: messagequeuetriggers
    singular: messagequeuetrigger
    shortNames: [mqt]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Broker, type: string, jsonPath: .spec.messageQueueType}
        - {name: Topic, type: string, jsonPath: .spec.topic}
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
          description: A call to a function for each message on a topic.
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
              required: [topic]
              properties:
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
                mqtkind:
                  description: Whose headers the calls have, fission or keda.
                  type: string
                messageQueueType:
                  description: >-
                    The broker, kafka or nats-jetstream, or statestore for a built-in topic. No
                    other is run.
                  type: string
                topic:
                  description: Where the messages come from.
                  type: string
                respTopic:
                  description: Where the function's answers go.
                  type: string
                errorTopic:
                  description: Where its failures go.
                  type: string
                maxRetries:
                  description: Further calls after one that fails.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                contentType:
                  description: The Content-Type of the calls.
                  type: string
                pollingInterval:
                  description: For KEDA's pods, so it has no effect.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  nullable: true
                cooldownPeriod:
                  description: For KEDA's pods, so it has no effect.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  nullable: true
                minReplicaCount:
                  description: For KEDA's pods, so it has no effect.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  nullable: true
                maxReplicaCount:
                  description: The most calls at a time.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  nullable: true
                metadata:
                  description: Settings of the broker, such as bootstrapServers or natsServer.
                  type: object
                  nullable: true
                  additionalProperties: {type: string}
                secret:
                  description: A Secret in this namespace with more settings, such as credentials.
                  type: string
                podspec:
                  description: For KEDA's pods, so it has no effect.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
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
                  description: Ready and BindingReady say whether it runs, and if not, why.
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

# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functions.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: Function
    listKind: FunctionList
    plural: functions
    singular: function
    shortNames: [fn]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Environment, type: string, jsonPath: .spec.environment.name}
        - {name: Package, type: string, jsonPath: .spec.package.packageref.name}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - name: Released
          type: string
          jsonPath: .status.conditions[?(@.type=="Released")].status
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: An entry point in a package, with the limits that it runs under.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: In these numbers, 0 means the default, except in idletimeout.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                environment:
                  description: The environment whose runtime runs the code. A container has none.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string}
                    namespace:
                      description: Empty, or this object's own namespace.
                      type: string
                versioning:
                  description: Which old versions are kept.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    mode:
                      description: With manual, only those that were published. The default is auto.
                      type: string
                    retain:
                      description: How many. The default is 10.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                package:
                  description: The code. A container has none.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    packageref:
                      description: The Package.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name: {type: string}
                        namespace:
                          description: Empty, or this object's own namespace.
                          type: string
                        resourceversion:
                          description: Has no effect. The current package is what runs.
                          type: string
                    functionName:
                      description: The entry point, in the runtime's terms.
                      type: string
                handler:
                  description: >-
                    How the code is called: fission (the default), wsgi, asgi, fetch, node-http,
                    flask-request, lambda, workflow, server or static.
                  type: string
                run:
                  description: With the handler server, a shell line that listens on $PORT.
                  type: string
                port:
                  description: The port of a server that ignores $PORT.
                  type: integer
                  minimum: 0
                  maximum: 65535
                fallback:
                  description: With the handler static, the page for paths that name no file.
                  type: string
                keyed:
                  description: Gives each key its own state, and one call at a time. Needs a ledger.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  properties:
                    from:
                      description: A call's key, as param:NAME, header:NAME or query:NAME.
                      type: string
                    ttl:
                      description: >-
                        How long a key lasts after its last change, such as 30d. The default is for
                        ever.
                      type: string
                      nullable: true
                volumes:
                  description: Writable folders that outlive pods.
                  type: array
                  nullable: true
                  maxItems: 16
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name:
                        description: A PersistentVolumeClaim, which is made if it is missing.
                        type: string
                      path:
                        description: Where the function finds it.
                        type: string
                secrets:
                  description: >-
                    Secrets whose keys appear as /secrets/NAMESPACE/NAME/KEY, or in a container as
                    variables.
                  type: array
                  nullable: true
                  maxItems: 256
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name: {type: string}
                      namespace:
                        description: Empty, or this object's own namespace.
                        type: string
                configmaps:
                  description: >-
                    ConfigMaps whose keys appear as /configs/NAMESPACE/NAME/KEY, or in a container
                    as variables.
                  type: array
                  nullable: true
                  maxItems: 256
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name: {type: string}
                      namespace:
                        description: Empty, or this object's own namespace.
                        type: string
                env:
                  description: The function's own variables. They win over those of envFrom.
                  type: array
                  nullable: true
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [name]
                    properties:
                      name: {type: string}
                      value:
                        description: $(OTHER) stands for the value of an earlier variable.
                        type: string
                      valueFrom:
                        description: One key of a Secret or ConfigMap in this namespace.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        properties:
                          secretKeyRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                            properties:
                              name: {type: string}
                              key: {type: string}
                              optional: {type: boolean, nullable: true}
                          configMapKeyRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                            properties:
                              name: {type: string}
                              key: {type: string}
                              optional: {type: boolean, nullable: true}
                envFrom:
                  description: Secrets and ConfigMaps in this namespace whose keys become variables.
                  type: array
                  nullable: true
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      prefix:
                        description: Goes before each key.
                        type: string
                      secretRef:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        properties:
                          name: {type: string}
                          optional: {type: boolean, nullable: true}
                      configMapRef:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        properties:
                          name: {type: string}
                          optional: {type: boolean, nullable: true}
                concurrency:
                  description: The most pods, with poolmgr. The default is 500.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                requestsPerPod:
                  description: >-
                    The most calls at once in a pod. With poolmgr the default is 1. With the other
                    executors 1 also means their default, which is 20, or 1000 if the function
                    cannot scale out.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                onceOnly:
                  description: Use a fresh pod for every call.
                  type: boolean
                retainPods:
                  description: Pods that the idle timeout spares.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                idletimeout:
                  description: Idle seconds after which a pod is deleted. Absent means 120.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  nullable: true
                functionTimeout:
                  description: Seconds that a call may take. The default is 60.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                streaming:
                  description: If present, its limits apply instead of functionTimeout.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  properties:
                    protocol:
                      description: All are alike. A WebSocket needs none of them.
                      type: string
                      enum: ["", auto, sse, chunked, websocket]
                    idleTimeoutSeconds:
                      description: The longest silence. The default is the router's.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    maxDurationSeconds:
                      description: The longest call. The default is no limit.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                invocation:
                  description: How its stored calls are delivered. They need a ledger.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  properties:
                    retry:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      properties:
                        maxAttempts:
                          description: The first one counts. The default is 15.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                          nullable: true
                        backoffBase:
                          description: The first wait, which then doubles. The default is 1s.
                          type: string
                          nullable: true
                        backoffCap:
                          description: The longest wait. The default is 5m.
                          type: string
                          nullable: true
                        jitter:
                          description: Cut each wait at random by up to half. Absent means true.
                          type: boolean
                          nullable: true
                    maxAge:
                      description: >-
                        How long a call is tried, from when it is first due. The default is 6h, and
                        the most is 8784h.
                      type: string
                      nullable: true
                    concurrency:
                      description: >-
                        The most stored calls at once. The default is 32, and at most three quarters
                        of the function's slots.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    rate:
                      description: How often one may start, such as 10/s, 100/m or 5/h.
                      type: string
                    maxBacklogCalls:
                      description: The most open calls and dead letters. The default is 1,000,000.
                      type: integer
                      format: int64
                      minimum: 0
                    maxBacklogBytes:
                      description: The most bytes that those take. The default is 1 GiB.
                      type: integer
                      format: int64
                      minimum: 0
                    onSuccess:
                      description: The function or the topic that is told of each success.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      properties:
                        function:
                          description: A function in this namespace.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          properties:
                            type:
                              type: string
                              enum: ["", name, function-weights]
                            name: {type: string}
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
                        topic:
                          description: A built-in topic in this namespace.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          properties:
                            messageQueueType:
                              description: Only statestore is supported.
                              type: string
                            topic: {type: string}
                    onFailure:
                      description: The function or the topic that is told of each dead letter.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      properties:
                        function:
                          description: A function in this namespace.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          properties:
                            type:
                              type: string
                              enum: ["", name, function-weights]
                            name: {type: string}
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
                        topic:
                          description: A built-in topic in this namespace.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          properties:
                            messageQueueType:
                              description: Only statestore is supported.
                              type: string
                            topic: {type: string}
                state:
                  description: If present, the function has a key-value store. It needs a ledger.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  properties:
                    keyspace:
                      description: >-
                        Functions of a namespace that name the same one share it. The default is the
                        function's name.
                      type: string
                    defaultTTL:
                      description: How long a key lasts, such as 24h. The default is for ever.
                      type: string
                      nullable: true
                    maxKeys:
                      description: The default is 10,000.
                      type: integer
                      format: int64
                      minimum: 0
                    maxValueBytes:
                      description: The default is 256 KiB. No value may exceed 16 MiB.
                      type: integer
                      format: int64
                      minimum: 0
                    backend:
                      description: Has no effect. Keys are in the ledger.
                      type: string
                    sticky:
                      description: Has no effect.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      properties:
                        source:
                          type: string
                          enum: ["", header, queryparam]
                        name: {type: string}
                InvokeStrategy:
                  description: >-
                    How the function gets its pods. Absent means from its environment's pool.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    StrategyType:
                      type: string
                      enum: ["", execution]
                    ExecutionStrategy:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        ExecutorType:
                          description: >-
                            With poolmgr, the default, pods come from the environment's pool. With
                            newdeploy they are started for the function, and with container they run
                            its podspec.
                          type: string
                          enum: ["", poolmgr, newdeploy, container]
                        SpecializationTimeout:
                          description: Seconds that a call may wait for a pod. The default is 120.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        MinScale:
                          description: Pods kept without any call. Has no effect with poolmgr.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        MaxScale:
                          description: The most pods. Has no effect with poolmgr.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        TargetCPUPercent:
                          description: Has no effect. Functions scale on their waiting calls.
                          type: integer
                          minimum: 0
                          maximum: 100
                        hpaMetrics:
                          description: Not supported. Functions scale on their waiting calls.
                          type: array
                          nullable: true
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        hpaBehavior:
                          description: Not supported.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                resources:
                  description: >-
                    Kubernetes requests and limits, over the environment's. Has no effect with
                    poolmgr.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    requests:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    limits:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    claims:
                      type: array
                      nullable: true
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                podspec:
                  description: >-
                    A Kubernetes PodSpec. The executor container needs one, with one container that
                    has one port. Has no effect with poolmgr.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                tool:
                  description: Lists the function as a tool on the MCP server.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  properties:
                    description: {type: string}
                    toolName: {type: string}
                    alias: {type: string}
                    inputSchema:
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
                  description: >-
                    Ready is false when something that the function names is missing, or its load
                    failed. PackageReady is about its code alone. Supported is present, and false,
                    while a field has no effect.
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

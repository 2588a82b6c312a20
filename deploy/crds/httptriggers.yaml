# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httptriggers.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: HTTPTrigger
    listKind: HTTPTriggerList
    plural: httptriggers
    singular: httptrigger
    shortNames: [ht]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Methods, type: string, jsonPath: .spec.methods}
        - {name: URL, type: string, jsonPath: .spec.relativeurl}
        - {name: Prefix, type: string, jsonPath: .spec.prefix}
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
          description: A route from HTTP requests to a function.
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
              required: [functionref]
              properties:
                relativeurl:
                  description: >-
                    A path template, such as /items/{id:[0-9]+}. Needed unless there is a prefix.
                  type: string
                prefix:
                  description: Matches this path and all below it. It wins over relativeurl.
                  type: string
                  nullable: true
                keepPrefix:
                  description: Give the function the path with its prefix.
                  type: boolean
                invocationMode:
                  description: >-
                    With async, every call is stored and answered with 202. With sync, none may be.
                    Otherwise the header X-Fission-Invoke-Mode decides.
                  type: string
                  enum: ["", async, sync]
                access:
                  description: Who may call. Without it, the node's own tokens decide.
                  type: object
                  # A misspelt field must reach the node, which then refuses every call.
                  x-kubernetes-preserve-unknown-fields: true
                  required: [type]
                  properties:
                    type: {type: string, enum: [public, apiKey, jwt]}
                    keys:
                      description: The API keys that may call. The default is all of the namespace.
                      type: array
                      items: {type: string}
                    issuer: {type: string}
                    audience: {type: string}
                    jwksUrl:
                      description: The default is the one that the issuer announces.
                      type: string
                rateLimit:
                  description: Each router counts by itself.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [requests]
                  properties:
                    requests: {type: integer, minimum: 1}
                    per:
                      description: From 1s, the default, to 24h.
                      type: string
                    by:
                      description: address, the default, key, or header:NAME.
                      type: string
                    burst:
                      description: How many may come at once. The default is requests.
                      type: integer
                      minimum: 1
                methods:
                  description: The methods that match. There is no default.
                  type: array
                  nullable: true
                  items:
                    type: string
                    enum: [GET, HEAD, POST, PUT, PATCH, DELETE, CONNECT, OPTIONS, TRACE]
                method:
                  description: One more method, as older files give it.
                  type: string
                  enum: ["", GET, HEAD, POST, PUT, PATCH, DELETE, CONNECT, OPTIONS, TRACE]
                host:
                  description: Match only requests for this host.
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
                      description: >-
                        Each function's share of the calls, for the type function-weights.
                      type: object
                      nullable: true
                      additionalProperties:
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                createingress:
                  description: Keep an Ingress for this route, as ingressconfig describes it.
                  type: boolean
                ingressconfig:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    host:
                      description: The rule's host. The default is the route's, and * means any.
                      type: string
                    path:
                      description: The rule's path. The default follows from the route's.
                      type: string
                    annotations:
                      description: Annotations of the Ingress.
                      type: object
                      nullable: true
                      additionalProperties: {type: string}
                    tls:
                      description: A TLS Secret in the node's own namespace.
                      type: string
                routeConfig:
                  description: Wins over ingressconfig. With a provider, it needs no createingress.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  properties:
                    provider:
                      description: Gateway API routes are not supported.
                      type: string
                      enum: ["", ingress, gateway]
                    hostnames:
                      description: An Ingress uses the first.
                      type: array
                      nullable: true
                      items: {type: string}
                    path:
                      description: The rule's path. The default follows from the route's.
                      type: string
                    annotations:
                      description: Annotations of the Ingress.
                      type: object
                      nullable: true
                      additionalProperties: {type: string}
                    tls:
                      description: A TLS Secret in the node's own namespace.
                      type: string
                    gateway:
                      description: Not supported.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      properties:
                        parentRefs:
                          type: array
                          nullable: true
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name: {type: string}
                              namespace: {type: string}
                              sectionName: {type: string}
                              port:
                                type: integer
                                minimum: 0
                                maximum: 65535
                corsConfig:
                  description: With it, the router answers preflights and sets the CORS headers.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                  properties:
                    allowOrigins:
                      description: Compared exactly. Or *, but not with allowCredentials.
                      type: array
                      nullable: true
                      items: {type: string}
                    allowMethods:
                      description: The default is the route's methods.
                      type: array
                      nullable: true
                      items: {type: string}
                    allowHeaders:
                      description: The request headers that a page may send.
                      type: array
                      nullable: true
                      items: {type: string}
                    exposeHeaders:
                      description: The response headers that a page may read.
                      type: array
                      nullable: true
                      items: {type: string}
                    allowCredentials:
                      description: Let a page send cookies and other credentials.
                      type: boolean
                    maxAge:
                      description: How long a browser may keep a preflight's answer, such as 10m.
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
                  description: >-
                    Ready and RouteAdmitted say whether the route serves, and IngressReady whether
                    its Ingress exists. Supported is present, and false, while a field has no
                    effect.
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

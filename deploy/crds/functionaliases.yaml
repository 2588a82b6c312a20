# The schema checks types and ranges, sets no default and drops no field. The node checks the rest.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functionaliases.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: FunctionAlias
    listKind: FunctionAliasList
    plural: functionaliases
    singular: functionalias
    shortNames: [fnalias]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Function, type: string, jsonPath: .spec.functionName}
        - {name: Version, type: string, jsonPath: .status.resolvedVersion}
        - {name: Weight, type: integer, jsonPath: .spec.weight}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Resolved")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A name for a version, which triggers can call. The object orders.prod, or plain prod,
            is the alias prod.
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
              required: [functionName]
              properties:
                functionName:
                  description: The function, in this namespace.
                  type: string
                version:
                  description: The version's full name, such as orders-v3.
                  type: string
                packageDigest:
                  description: In place of version, the newest one with this code.
                  type: string
                weight:
                  description: The percentage of calls for that version.
                  type: integer
                  minimum: 0
                  maximum: 100
                secondaryVersion:
                  description: The version that gets the other calls.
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
                resolvedVersion:
                  description: The version that gets the calls. It stays while the spec's cannot.
                  type: string
                history:
                  description: The last ten versions that it has left, oldest first.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      version: {type: string}
                      packageDigest: {type: string}
                      switchedAt: {type: string, format: date-time}
                conditions:
                  description: >-
                    Resolved is true if it is at the spec's version. EnvDrift is true if the
                    environment's image has changed since that version.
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

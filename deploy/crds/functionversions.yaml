# The schema checks types and ranges, sets no default and drops no field. The node checks the rest.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functionversions.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: FunctionVersion
    listKind: FunctionVersionList
    plural: functionversions
    singular: functionversion
    shortNames: [fnver]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Function, type: string, jsonPath: .spec.functionName}
        - {name: Sequence, type: integer, jsonPath: .spec.sequence}
        - {name: Code, type: string, jsonPath: .spec.packageDigest, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The settings and code of a function after one change. The node writes it.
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
              required: [functionName, sequence, snapshot]
              properties:
                functionName:
                  description: The version is named after it, as in orders-v3.
                  type: string
                functionUID:
                  description: The uid that the function had.
                  type: string
                functionGeneration:
                  description: The generation that the function had.
                  type: integer
                  format: int64
                sequence:
                  description: Its number, from 1.
                  type: integer
                  minimum: 1
                snapshot:
                  description: The function's spec, without versioning.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                code:
                  description: >-
                    The package's deployment. Without it, the package in the snapshot has the code.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                packageDigest:
                  description: The code's SHA-256, after "sha256:". A container has none.
                  type: string
                envObservedGeneration:
                  description: The generation that the environment had.
                  type: integer
                  format: int64
                envRuntimeImage:
                  description: The image that the environment had.
                  type: string
                publishedAt:
                  description: When it was stored.
                  type: string
                  format: date-time

# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: packages.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: Package
    listKind: PackageList
    plural: packages
    singular: package
    shortNames: [pkg]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Environment, type: string, jsonPath: .spec.environment.name}
        - {name: Build, type: string, jsonPath: .status.buildstatus}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The code of one or more functions.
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
              required: [environment]
              properties:
                environment:
                  description: The environment that the code is written for.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string}
                    namespace:
                      description: Empty, or this object's own namespace.
                      type: string
                deployment:
                  description: >-
                    What a runtime loads, a single file or a zip. A build that succeeds writes it.
                    At most one of literal, url and oci is set.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      description: Which of the three is meant. What is set decides, not this.
                      type: string
                      enum: ["", literal, url, oci]
                    literal:
                      description: The content in base64, at most 256 KiB before encoding.
                      type: string
                      maxLength: 349528
                      nullable: true
                    url:
                      description: An HTTP or HTTPS address, or that of an uploaded archive.
                      type: string
                    checksum:
                      description: The digest of what url names.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        type:
                          type: string
                          enum: ["", sha256]
                        sum:
                          type: string
                          pattern: ^([0-9a-fA-F]{64})?$
                    oci:
                      description: An image that holds the code. Not supported.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      properties:
                        image: {type: string}
                        digest: {type: string}
                        subPath: {type: string}
                        imagePullSecrets:
                          type: array
                          nullable: true
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name: {type: string}
                source:
                  description: >-
                    What the environment's builder builds, whenever its content, buildcmd or the
                    environment's name changes. At most one of literal, url and oci is set.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      description: Which of the three is meant. What is set decides, not this.
                      type: string
                      enum: ["", literal, url, oci]
                    literal:
                      description: The content in base64, at most 256 KiB before encoding.
                      type: string
                      maxLength: 349528
                      nullable: true
                    url:
                      description: An HTTP or HTTPS address, or that of an uploaded archive.
                      type: string
                    checksum:
                      description: The digest of what url names.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        type:
                          type: string
                          enum: ["", sha256]
                        sum:
                          type: string
                          pattern: ^([0-9a-fA-F]{64})?$
                    oci:
                      description: Not allowed in a source.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      properties:
                        image: {type: string}
                        digest: {type: string}
                        subPath: {type: string}
                        imagePullSecrets:
                          type: array
                          nullable: true
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name: {type: string}
                buildcmd:
                  description: The builder's command. The default is the environment's.
                  type: string
            status:
              description: Written by the node.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                buildstatus:
                  description: >-
                    Writing pending forces a build. Meanwhile, and if it fails, the last good code
                    serves.
                  type: string
                  enum: ["", pending, running, succeeded, failed, none]
                buildlog:
                  description: The last 64 KiB that the build printed, and why it failed.
                  type: string
                lastUpdateTimestamp:
                  type: string
                  format: date-time
                  nullable: true
                observedGeneration:
                  description: The generation that the conditions describe.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Ready and BuildSucceeded say how the last build went, and BuildRecord what it
                    built. Supported is present, and false, while a field has no effect.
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

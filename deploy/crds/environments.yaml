# The schema checks types and ranges, sets no default and drops no field. The node checks the rest,
# and reports it in conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names:
    kind: Environment
    listKind: EnvironmentList
    plural: environments
    singular: environment
    shortNames: [env]
    categories: [troupe]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Image, type: string, jsonPath: .spec.runtime.image}
        - {name: Pool, type: integer, jsonPath: .spec.poolsize}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A runtime image, and the pool of pods that wait to load a function.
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
              required: [version, runtime]
              properties:
                version:
                  description: >-
                    The runtime protocol. 1 loads a single file, 2 also archives, and 3 adds
                    poolsize.
                  type: integer
                  minimum: 1
                  maximum: 3
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: cannot be changed}
                runtime:
                  description: What runs the functions.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    image:
                      description: An image that speaks the runtime protocol on port 8888.
                      type: string
                    container:
                      description: >-
                        A Kubernetes Container, merged over the runtime's. It needs no name.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    podspec:
                      description: >-
                        A Kubernetes PodSpec, merged over the pod's, with lists matched by name. The
                        node refuses what would give a function the host's or a service account's
                        rights.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    loadendpointport:
                      description: From older files. Has no effect.
                      type: integer
                    loadendpointpath:
                      description: From older files. Has no effect.
                      type: string
                    functionendpointport:
                      description: From older files. Has no effect.
                      type: integer
                builder:
                  description: What builds source packages. It needs an image, and version 2 or 3.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    image:
                      description: An image whose /builder speaks the builder protocol on port 8001.
                      type: string
                    command:
                      description: For packages with no buildcmd. The default is /build.
                      type: string
                    container:
                      description: >-
                        A Kubernetes Container, merged over the builder's. It needs no name.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    podspec:
                      description: >-
                        A Kubernetes PodSpec, merged over a build's pod, within the limits of the
                        runtime's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                poolsize:
                  description: >-
                    Pods kept ready for first calls. Absent means 0. Below version 3 it is always 3.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                resources:
                  description: Kubernetes requests and limits of the runtime container.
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
                terminationGracePeriod:
                  description: Seconds that a deleted pod has to finish its calls. Absent means 30.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                keeparchive:
                  description: Give the runtime a zip without unpacking it.
                  type: boolean
                imagepullsecret:
                  description: A Secret in this namespace with the credentials for the image.
                  type: string
                allowedFunctionsPerContainer:
                  description: Each pod loads one function. The value infinite is not supported.
                  type: string
                  enum: ["", single, infinite]
                allowAccessToExternalNetwork:
                  description: Has no effect.
                  type: boolean
                documentationurl:
                  description: From older files. Has no effect.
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
                    Ready is false when the pool cannot start pods. Supported is present, and false,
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

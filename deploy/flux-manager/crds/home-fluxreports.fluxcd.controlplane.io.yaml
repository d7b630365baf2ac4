# For the home cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fluxreports.fluxcd.controlplane.io
spec:
  group: fluxcd.controlplane.io
  names:
    categories:
    - fluxcd
    kind: FluxReport
    listKind: FluxReportList
    plural: fluxreports
    singular: fluxreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.distribution.entitlement
      name: Entitlement
      priority: 10
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].lastTransitionTime
      name: LastUpdated
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Sums up the installation of Flux.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The report. The manager writes it.
            properties:
              cluster:
                description: The cluster.
                properties:
                  nodes:
                    description: The number of nodes.
                    format: int64
                    type: integer
                  platform:
                    description: The API server's system and architecture.
                    type: string
                  serverVersion:
                    description: The version of Kubernetes.
                    type: string
                required:
                - platform
                - serverVersion
                type: object
              components:
                description: Flux's controllers.
                items:
                  description: One of Flux's controllers.
                  properties:
                    image:
                      description: Its image.
                      type: string
                    name:
                      description: Its Deployment.
                      type: string
                    ready:
                      description: Whether it is rolled out.
                      type: boolean
                    status:
                      description: Its state in words.
                      type: string
                  required:
                  - image
                  - name
                  - ready
                  - status
                  type: object
                type: array
              distribution:
                description: Which Flux is installed.
                properties:
                  entitlement:
                    description: Who issued the entitlement.
                    type: string
                  managedBy:
                    description: What installed it.
                    type: string
                  status:
                    description: "`Installed` or `Not Installed`."
                    type: string
                  version:
                    description: The version of Flux.
                    type: string
                required:
                - entitlement
                - status
                type: object
              operator:
                description: The manager.
                properties:
                  apiVersion:
                    description: The API that it serves.
                    type: string
                  platform:
                    description: Its system and architecture.
                    type: string
                  version:
                    description: Its version.
                    type: string
                required:
                - apiVersion
                - platform
                - version
                type: object
              reconcilers:
                description: Counts of Flux's objects by kind.
                items:
                  description: The objects of one kind.
                  properties:
                    apiVersion:
                      description: The API version.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    stats:
                      description: The counts.
                      properties:
                        failing:
                          description: Those running that are not ready.
                          format: int64
                          type: integer
                        running:
                          description: Those not suspended.
                          format: int64
                          type: integer
                        suspended:
                          description: Those suspended.
                          format: int64
                          type: integer
                        totalSize:
                          description: The size of their artifacts together.
                          type: string
                      required:
                      - failing
                      - running
                      - suspended
                      type: object
                  required:
                  - apiVersion
                  - kind
                  type: object
                type: array
              sync:
                description: The state of the cluster's own source.
                properties:
                  id:
                    description: The Kustomization.
                    type: string
                  path:
                    description: The directory that it applies.
                    type: string
                  ready:
                    description: Whether it and its source are in order.
                    type: boolean
                  source:
                    description: The address of the source.
                    type: string
                  status:
                    description: Its state in words.
                    type: string
                required:
                - id
                - ready
                - status
                type: object
            required:
            - distribution
            type: object
          status:
            description: When the report was made.
            properties:
              conditions:
                description: "`Ready` once it has been computed."
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Details for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object that this was worked out from.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause of the status, as a CamelCase word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is about.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `requestedAt` annotation that was handled.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be flux
          rule: self.metadata.name == 'flux'
    served: true
    storage: true
    subresources:
      status: {}

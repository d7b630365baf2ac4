# For the hub cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: internalmemberclusters.fleet.azure.com
spec:
  group: fleet.azure.com
  names:
    categories:
    - fleet
    kind: InternalMemberCluster
    listKind: InternalMemberClusterList
    plural: internalmemberclusters
    shortNames:
    - imc
    singular: internalmembercluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The hub's record of a member, through which its agents join, report and leave.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What the hub wants of the member.
            properties:
              heartbeatPeriodSeconds:
                default: 60
                description: How often each agent reports, in seconds.
                format: int32
                maximum: 600.0
                minimum: 1.0
                type: integer
              state:
                description: Join or Leave.
                type: string
            required:
            - state
            type: object
          status:
            description: What the member's agents report.
            properties:
              agentStatus:
                description: >-
                  One entry for each agent. All agents share the list, and a write replaces it
                  whole.
                items:
                  description: The report of one agent.
                  properties:
                    conditions:
                      description: The agent's state. `Joined` tells whether it takes part in the fleet.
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
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    lastReceivedHeartbeat:
                      description: When the agent last reported.
                      format: date-time
                      type: string
                    type:
                      description: Which agent this is.
                      type: string
                  required:
                  - type
                  type: object
                type: array
              resourceUsage:
                description: The member's resources, summed over its nodes.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: The part of the capacity that is for pods.
                    type: object
                  capacity:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: What the nodes have.
                    type: object
                  observationTime:
                    description: When this was measured.
                    format: date-time
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

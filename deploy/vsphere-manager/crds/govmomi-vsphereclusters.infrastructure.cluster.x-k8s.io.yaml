# For the govmomi cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
  name: vsphereclusters.infrastructure.cluster.x-k8s.io
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: capv-webhook-service
          namespace: capv-system
          path: /convert
      conversionReviewVersions:
      - v1
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereCluster
    listKind: VSphereClusterList
    plural: vsphereclusters
    singular: vspherecluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ready
      name: Ready
      type: string
    - jsonPath: .spec.server
      name: Server
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: ControlPlaneEndpoint
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The vCenter side of a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Its vCenter.
            properties:
              clusterModules:
                description: The anti-affinity groups, which the manager records here.
                items:
                  description: A group of VMs that vCenter keeps on different hosts.
                  properties:
                    controlPlane:
                      description: Whether it is for a control plane, rather than a MachineDeployment.
                      type: boolean
                    moduleUUID:
                      description: vCenter's id of the group.
                      type: string
                    targetObjectName:
                      description: The name of that object.
                      type: string
                  required:
                  - controlPlane
                  - moduleUUID
                  - targetObjectName
                  type: object
                type: array
              controlPlaneEndpoint:
                description: The address of the cluster's API server, which you provide.
                properties:
                  host:
                    description: A host name or an address.
                    type: string
                  port:
                    description: A port.
                    format: int32
                    type: integer
                type: object
              disableClusterModule:
                description: Makes no anti-affinity groups.
                type: boolean
              failureDomainSelector:
                description: The deployment zones to use. An empty selector is all, and none is none.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: What In and NotIn compare with.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all have these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              identityRef:
                description: The credentials. Without it, the manager's own are used.
                properties:
                  kind:
                    description: VSphereClusterIdentity, or a Secret in the same namespace.
                    enum:
                    - VSphereClusterIdentity
                    - Secret
                    type: string
                  name:
                    description: Its name.
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              server:
                description: A host, `host:port` or a URL.
                type: string
              thumbprint:
                description: The fingerprint of its certificate. Without one, the system must trust it.
                type: string
            type: object
          status:
            description: What was found there.
            properties:
              conditions:
                description: Conditions with a severity.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When it last changed.
                      format: date-time
                      type: string
                    message:
                      description: Details for people.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: Why, as one word.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: "While a legacy one is false: `Error`, `Warning` or `Info`."
                      maxLength: 32
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              failureDomains:
                additionalProperties:
                  description: A place where machines can go.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: Anything else that is known of it.
                      type: object
                    controlPlane:
                      description: Whether control-plane machines may.
                      type: boolean
                  type: object
                description: The selected zones that are ready.
                type: object
              ready:
                description: Unset at first, and then true for good.
                type: boolean
              v1beta2:
                description: What goes with the newer version.
                properties:
                  conditions:
                    description: Standard conditions.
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
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                type: object
              vCenterVersion:
                description: The version of vCenter.
                type: string
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .spec.server
      name: Server
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: ControlPlane Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 10
      type: string
    - jsonPath: .status.initialization.provisioned
      name: Provisioned
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: The vCenter side of a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Its vCenter.
            properties:
              clusterModules:
                description: The anti-affinity groups, which the manager records here.
                items:
                  description: A group of VMs that vCenter keeps on different hosts.
                  properties:
                    controlPlane:
                      description: Whether it is for a control plane, rather than a MachineDeployment.
                      type: boolean
                    moduleUUID:
                      description: vCenter's id of the group.
                      maxLength: 2048
                      minLength: 1
                      type: string
                    targetObjectName:
                      description: The name of that object.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - controlPlane
                  - moduleUUID
                  - targetObjectName
                  type: object
                maxItems: 512
                type: array
                x-kubernetes-list-type: atomic
              controlPlaneEndpoint:
                description: The address of the cluster's API server, which you provide.
                minProperties: 1
                properties:
                  host:
                    description: A host name or an address.
                    maxLength: 512
                    minLength: 1
                    type: string
                  port:
                    description: A port.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                type: object
              disableClusterModule:
                description: Makes no anti-affinity groups.
                type: boolean
              failureDomainSelector:
                description: The deployment zones to use. An empty selector is all, and none is none.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: What In and NotIn compare with.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all have these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              identityRef:
                description: The credentials. Without it, the manager's own are used.
                properties:
                  kind:
                    description: VSphereClusterIdentity, or a Secret in the same namespace.
                    enum:
                    - VSphereClusterIdentity
                    - Secret
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              server:
                description: A host, `host:port` or a URL.
                maxLength: 1024
                minLength: 1
                type: string
              thumbprint:
                description: The fingerprint of its certificate. Without one, the system must trust it.
                maxLength: 1024
                minLength: 1
                type: string
            required:
            - server
            type: object
          status:
            description: What was found there.
            minProperties: 1
            properties:
              conditions:
                description: Standard conditions.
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
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deprecated:
                description: What goes with an older version.
                properties:
                  v1beta1:
                    description: What `v1beta1` shows.
                    properties:
                      conditions:
                        description: Conditions with a severity.
                        items:
                          description: One aspect of an object's state.
                          properties:
                            lastTransitionTime:
                              description: When it last changed.
                              format: date-time
                              type: string
                            message:
                              description: Details for people.
                              maxLength: 10240
                              minLength: 1
                              type: string
                            reason:
                              description: Why, as one word.
                              maxLength: 256
                              minLength: 1
                              type: string
                            severity:
                              description: "While a legacy one is false: `Error`, `Warning` or `Info`."
                              maxLength: 32
                              type: string
                            status:
                              description: "`True`, `False` or `Unknown`."
                              type: string
                            type:
                              description: Which aspect.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - lastTransitionTime
                          - status
                          - type
                          type: object
                        type: array
                    type: object
                type: object
              failureDomains:
                description: The selected zones that are ready.
                items:
                  description: A place where machines can go.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: Anything else that is known of it.
                      type: object
                    controlPlane:
                      description: Whether control-plane machines may.
                      type: boolean
                    name:
                      description: What Machines call it.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              initialization:
                description: Whether it has been provisioned.
                minProperties: 1
                properties:
                  provisioned:
                    description: Unset at first, and then true for good.
                    type: boolean
                type: object
              vCenterVersion:
                description: The version of vCenter.
                maxLength: 256
                minLength: 1
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

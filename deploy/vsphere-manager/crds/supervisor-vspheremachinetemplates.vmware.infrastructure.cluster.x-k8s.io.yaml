# For the supervisor cluster. Written by `cargo xtask gen-crds`; do not edit.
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
  name: vspheremachinetemplates.vmware.infrastructure.cluster.x-k8s.io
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
  group: vmware.infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereMachineTemplate
    listKind: VSphereMachineTemplateList
    plural: vspheremachinetemplates
    singular: vspheremachinetemplate
  scope: Namespaced
  versions:
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: What VSphereMachines are made from.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The template.
            properties:
              template:
                description: What objects are made from.
                properties:
                  spec:
                    description: The spec of each.
                    properties:
                      className:
                        description: Its VirtualMachineClass.
                        type: string
                      failureDomain:
                        description: No longer used, and not stored.
                        type: string
                      imageName:
                        description: Its image.
                        type: string
                      minHardwareVersion:
                        description: The least hardware version, such as `vmx-17`.
                        type: string
                      namingStrategy:
                        description: How the VirtualMachine is named. The default is after the Machine.
                        properties:
                          template:
                            description: >-
                              A Go template with `.machine.name`, `trimSuffix` and `trunc`. The name is cut
                              at 63.
                            type: string
                        type: object
                      network:
                        description: Its interfaces, besides or in place of the one on the cluster's network.
                        minProperties: 1
                        properties:
                          interfaces:
                            description: They cannot change.
                            minProperties: 1
                            properties:
                              primary:
                                description: "`eth0`, in a cluster that has no SubnetSet."
                                properties:
                                  mtu:
                                    description: Its MTU.
                                    format: int32
                                    maximum: 9000.0
                                    minimum: 576.0
                                    type: integer
                                  network:
                                    description: Its network.
                                    properties:
                                      apiVersion:
                                        description: Its API version.
                                        maxLength: 317
                                        minLength: 1
                                        pattern: >-
                                          ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      kind:
                                        description: Its kind.
                                        maxLength: 63
                                        minLength: 1
                                        pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                        type: string
                                      name:
                                        description: Its name.
                                        maxLength: 253
                                        minLength: 1
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                    required:
                                    - apiVersion
                                    - kind
                                    - name
                                    type: object
                                  routes:
                                    description: Its routes.
                                    items:
                                      description: A static IPv4 route.
                                      properties:
                                        to:
                                          description: The destination, in CIDR form.
                                          maxLength: 18
                                          minLength: 9
                                          pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}\/[0-9]{1,2}$
                                          type: string
                                        via:
                                          description: The next hop.
                                          maxLength: 15
                                          minLength: 7
                                          pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}$
                                          type: string
                                      required:
                                      - to
                                      - via
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - network
                                type: object
                              secondary:
                                description: The others, which get no gateway.
                                items:
                                  description: An interface after the first.
                                  properties:
                                    mtu:
                                      description: Its MTU.
                                      format: int32
                                      maximum: 9000.0
                                      minimum: 576.0
                                      type: integer
                                    name:
                                      description: Its name in the guest.
                                      maxLength: 15
                                      minLength: 2
                                      pattern: ^[a-z0-9]{2,}$
                                      type: string
                                    network:
                                      description: Its network.
                                      properties:
                                        apiVersion:
                                          description: Its API version.
                                          maxLength: 317
                                          minLength: 1
                                          pattern: >-
                                            ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                          type: string
                                        kind:
                                          description: Its kind.
                                          maxLength: 63
                                          minLength: 1
                                          pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                          type: string
                                        name:
                                          description: Its name.
                                          maxLength: 253
                                          minLength: 1
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                          type: string
                                      required:
                                      - apiVersion
                                      - kind
                                      - name
                                      type: object
                                    routes:
                                      description: Its routes.
                                      items:
                                        description: A static IPv4 route.
                                        properties:
                                          to:
                                            description: The destination, in CIDR form.
                                            maxLength: 18
                                            minLength: 9
                                            pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}\/[0-9]{1,2}$
                                            type: string
                                          via:
                                            description: The next hop.
                                            maxLength: 15
                                            minLength: 7
                                            pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}$
                                            type: string
                                        required:
                                        - to
                                        - via
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - name
                                  - network
                                  type: object
                                maxItems: 9
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                        type: object
                      powerOffMode:
                        default: hard
                        description: "How the VM is turned off: hard, the default, soft or trySoft."
                        enum:
                        - hard
                        - soft
                        - trySoft
                        type: string
                      providerID:
                        description: "`vsphere://` and the BIOS UUID. The manager sets it."
                        type: string
                      storageClass:
                        description: The StorageClass of its disks.
                        type: string
                      volumes:
                        description: More disks.
                        items:
                          description: A further disk.
                          properties:
                            capacity:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: Its size, as `storage`.
                              type: object
                            name:
                              description: Its name, which follows the machine's in that of its claim.
                              type: string
                            storageClass:
                              description: The default is the machine's.
                              type: string
                          required:
                          - capacity
                          - name
                          type: object
                        type: array
                    required:
                    - className
                    - imageName
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
          status:
            description: What an autoscaler must know.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The `cpu` and `memory` of each machine.
                type: object
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[?(@.kind=="ClusterClass")].name
      name: ClusterClass
      type: string
    - jsonPath: .metadata.ownerReferences[?(@.kind=="Cluster")].name
      name: Cluster
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: What VSphereMachines are made from.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The template.
            properties:
              template:
                description: What objects are made from.
                minProperties: 1
                properties:
                  metadata:
                    description: The metadata of each.
                    minProperties: 1
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels.
                        type: object
                    type: object
                  spec:
                    description: The spec of each.
                    properties:
                      className:
                        description: Its VirtualMachineClass.
                        maxLength: 253
                        minLength: 1
                        type: string
                      imageName:
                        description: Its image.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      minHardwareVersion:
                        description: The least hardware version, such as `vmx-17`.
                        maxLength: 32
                        minLength: 1
                        type: string
                      naming:
                        description: How the VirtualMachine is named. The default is after the Machine.
                        minProperties: 1
                        properties:
                          template:
                            description: >-
                              A Go template with `.machine.name`, `trimSuffix` and `trunc`. The name is cut
                              at 63.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        type: object
                      network:
                        description: Its interfaces, besides or in place of the one on the cluster's network.
                        minProperties: 1
                        properties:
                          interfaces:
                            description: They cannot change.
                            minProperties: 1
                            properties:
                              primary:
                                description: "`eth0`, in a cluster that has no SubnetSet."
                                properties:
                                  mtu:
                                    description: Its MTU.
                                    format: int32
                                    maximum: 9000.0
                                    minimum: 576.0
                                    type: integer
                                  networkRef:
                                    description: Its network.
                                    properties:
                                      apiVersion:
                                        description: Its API version.
                                        maxLength: 317
                                        minLength: 1
                                        pattern: >-
                                          ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      kind:
                                        description: Its kind.
                                        maxLength: 63
                                        minLength: 1
                                        pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                        type: string
                                      name:
                                        description: Its name.
                                        maxLength: 253
                                        minLength: 1
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                    required:
                                    - apiVersion
                                    - kind
                                    - name
                                    type: object
                                  routes:
                                    description: Its routes.
                                    items:
                                      description: A static IPv4 route.
                                      properties:
                                        to:
                                          description: The destination, in CIDR form.
                                          maxLength: 18
                                          minLength: 9
                                          pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}\/[0-9]{1,2}$
                                          type: string
                                        via:
                                          description: The next hop.
                                          maxLength: 15
                                          minLength: 7
                                          pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}$
                                          type: string
                                      required:
                                      - to
                                      - via
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - networkRef
                                type: object
                              secondary:
                                description: The others, which get no gateway.
                                items:
                                  description: An interface after the first.
                                  properties:
                                    mtu:
                                      description: Its MTU.
                                      format: int32
                                      maximum: 9000.0
                                      minimum: 576.0
                                      type: integer
                                    name:
                                      description: Its name in the guest.
                                      maxLength: 15
                                      minLength: 2
                                      pattern: ^[a-z0-9]{2,}$
                                      type: string
                                    networkRef:
                                      description: Its network.
                                      properties:
                                        apiVersion:
                                          description: Its API version.
                                          maxLength: 317
                                          minLength: 1
                                          pattern: >-
                                            ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                          type: string
                                        kind:
                                          description: Its kind.
                                          maxLength: 63
                                          minLength: 1
                                          pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                          type: string
                                        name:
                                          description: Its name.
                                          maxLength: 253
                                          minLength: 1
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                          type: string
                                      required:
                                      - apiVersion
                                      - kind
                                      - name
                                      type: object
                                    routes:
                                      description: Its routes.
                                      items:
                                        description: A static IPv4 route.
                                        properties:
                                          to:
                                            description: The destination, in CIDR form.
                                            maxLength: 18
                                            minLength: 9
                                            pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}\/[0-9]{1,2}$
                                            type: string
                                          via:
                                            description: The next hop.
                                            maxLength: 15
                                            minLength: 7
                                            pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}$
                                            type: string
                                        required:
                                        - to
                                        - via
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - name
                                  - networkRef
                                  type: object
                                maxItems: 9
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                        type: object
                      powerOffMode:
                        description: "How the VM is turned off: hard, the default, soft or trySoft."
                        enum:
                        - hard
                        - soft
                        - trySoft
                        type: string
                      providerID:
                        description: "`vsphere://` and the BIOS UUID. The manager sets it."
                        maxLength: 512
                        minLength: 1
                        type: string
                      storageClass:
                        description: The StorageClass of its disks.
                        maxLength: 253
                        minLength: 1
                        type: string
                      volumes:
                        description: More disks.
                        items:
                          description: A further disk.
                          properties:
                            capacity:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: Its size, as `storage`.
                              type: object
                            name:
                              description: Its name, which follows the machine's in that of its claim.
                              maxLength: 253
                              minLength: 1
                              type: string
                            storageClass:
                              description: The default is the machine's.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - capacity
                          - name
                          type: object
                        maxItems: 1024
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - className
                    - imageName
                    type: object
                type: object
            required:
            - template
            type: object
          status:
            description: What an autoscaler must know.
            minProperties: 1
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The `cpu` and `memory` of each machine.
                type: object
              nodeInfo:
                description: What each machine runs.
                minProperties: 1
                properties:
                  architecture:
                    description: Its processor.
                    enum:
                    - amd64
                    - arm64
                    - s390x
                    - ppc64le
                    type: string
                  operatingSystem:
                    description: Its operating system.
                    enum:
                    - linux
                    - windows
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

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
  name: vspheremachines.vmware.infrastructure.cluster.x-k8s.io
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
    kind: VSphereMachine
    listKind: VSphereMachineList
    plural: vspheremachines
    singular: vspheremachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.failureDomain
      name: Zone
      type: string
    - jsonPath: .spec.providerID
      name: ProviderID
      type: string
    - jsonPath: .status.vmIp
      name: IPAddr
      type: string
    deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The supervisor's side of a Machine.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The VirtualMachine that it wants.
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
          status:
            description: The one that it has.
            properties:
              addresses:
                description: Its first address.
                items:
                  description: One address of a machine.
                  properties:
                    address:
                      description: The address or the name.
                      type: string
                    type:
                      description: Such as `ExternalIP` or `InternalDNS`.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                maxItems: 10
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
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
              failureMessage:
                description: The same, for people.
                type: string
              failureReason:
                description: A machine's or a VM's failure, as one word. It stops nothing.
                type: string
              network:
                description: What its guest reports.
                minProperties: 1
                properties:
                  interfaces:
                    description: Its interfaces.
                    items:
                      description: What a guest reports of an interface.
                      minProperties: 1
                      properties:
                        deviceKey:
                          description: vCenter's key of the device.
                          format: int32
                          maximum: 1000000.0
                          minimum: 1.0
                          type: integer
                        dns:
                          description: Its resolver.
                          minProperties: 1
                          properties:
                            dhcp:
                              description: Whether DHCP configures it.
                              type: boolean
                            domainName:
                              description: The host's domain.
                              maxLength: 512
                              minLength: 1
                              type: string
                            hostName:
                              description: The host's name.
                              maxLength: 512
                              minLength: 1
                              type: string
                            nameservers:
                              description: DNS servers.
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 100
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            searchDomains:
                              description: DNS search domains.
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 100
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        ip:
                          description: Its addresses.
                          minProperties: 1
                          properties:
                            addresses:
                              description: The addresses.
                              items:
                                description: One address of an interface.
                                properties:
                                  address:
                                    description: With its prefix.
                                    maxLength: 512
                                    minLength: 7
                                    type: string
                                  lifetime:
                                    description: When it expires.
                                    format: date-time
                                    type: string
                                  origin:
                                    description: How it came about.
                                    enum:
                                    - dhcp
                                    - linklayer
                                    - manual
                                    - other
                                    - random
                                    type: string
                                  state:
                                    description: Whether it can be used.
                                    enum:
                                    - deprecated
                                    - duplicate
                                    - inaccessible
                                    - invalid
                                    - preferred
                                    - tentative
                                    - unknown
                                    type: string
                                required:
                                - address
                                type: object
                              maxItems: 10
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            autoConfigurationEnabled:
                              description: Whether IPv6 configures itself.
                              type: boolean
                            dhcp:
                              description: Its DHCP clients.
                              minProperties: 1
                              properties:
                                ip4:
                                  description: For IPv4.
                                  minProperties: 1
                                  properties:
                                    config:
                                      description: Its options.
                                      items:
                                        description: A setting.
                                        properties:
                                          key:
                                            description: Its name.
                                            maxLength: 100
                                            minLength: 1
                                            type: string
                                          value:
                                            description: Its value.
                                            maxLength: 10000
                                            minLength: 1
                                            type: string
                                        required:
                                        - key
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    enabled:
                                      description: Whether it runs.
                                      type: boolean
                                  type: object
                                ip6:
                                  description: For IPv6.
                                  minProperties: 1
                                  properties:
                                    config:
                                      description: Its options.
                                      items:
                                        description: A setting.
                                        properties:
                                          key:
                                            description: Its name.
                                            maxLength: 100
                                            minLength: 1
                                            type: string
                                          value:
                                            description: Its value.
                                            maxLength: 10000
                                            minLength: 1
                                            type: string
                                        required:
                                        - key
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    enabled:
                                      description: Whether it runs.
                                      type: boolean
                                  type: object
                              type: object
                            macAddr:
                              description: Its MAC address.
                              maxLength: 512
                              minLength: 1
                              type: string
                          type: object
                        name:
                          description: Its name.
                          maxLength: 512
                          minLength: 2
                          type: string
                      type: object
                    maxItems: 100
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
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
              vmID:
                description: Its BIOS UUID.
                type: string
              vmIp:
                description: No longer used, and not stored.
                type: string
              vmstatus:
                description: How far it has come.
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
    - jsonPath: .spec.className
      name: Class
      type: string
    - jsonPath: .spec.providerID
      name: Provider ID
      priority: 10
      type: string
    - jsonPath: .status.failureDomain
      name: Failure domain
      type: string
    - jsonPath: .status.addresses[?(@.type=="InternalIP")].address
      name: IP
      priority: 10
      type: string
    - jsonPath: .spec.imageName
      name: Image
      priority: 10
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 10
      type: string
    - jsonPath: .status.initialization.provisioned
      name: Provisioned
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: The supervisor's side of a Machine.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The VirtualMachine that it wants.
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
          status:
            description: The one that it has.
            minProperties: 1
            properties:
              addresses:
                description: Its first address.
                items:
                  description: One address of a machine.
                  properties:
                    address:
                      description: The address or the name.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: Such as `ExternalIP` or `InternalDNS`.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                maxItems: 10
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              biosUUID:
                description: Its BIOS UUID.
                maxLength: 2048
                minLength: 1
                type: string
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
                      failureMessage:
                        description: The same, for people.
                        type: string
                      failureReason:
                        description: A machine's or a VM's failure, as one word. It stops nothing.
                        type: string
                    type: object
                type: object
              failureDomain:
                description: Its zone.
                maxLength: 256
                minLength: 1
                type: string
              initialization:
                description: Whether it has been provisioned.
                minProperties: 1
                properties:
                  provisioned:
                    description: Unset at first, and then true for good.
                    type: boolean
                type: object
              network:
                description: What its guest reports.
                minProperties: 1
                properties:
                  interfaces:
                    description: Its interfaces.
                    items:
                      description: What a guest reports of an interface.
                      minProperties: 1
                      properties:
                        deviceKey:
                          description: vCenter's key of the device.
                          format: int32
                          maximum: 1000000.0
                          minimum: 1.0
                          type: integer
                        dns:
                          description: Its resolver.
                          minProperties: 1
                          properties:
                            dhcp:
                              description: Whether DHCP configures it.
                              type: boolean
                            domainName:
                              description: The host's domain.
                              maxLength: 512
                              minLength: 1
                              type: string
                            hostName:
                              description: The host's name.
                              maxLength: 512
                              minLength: 1
                              type: string
                            nameservers:
                              description: DNS servers.
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 100
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            searchDomains:
                              description: DNS search domains.
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 100
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        ip:
                          description: Its addresses.
                          minProperties: 1
                          properties:
                            addresses:
                              description: The addresses.
                              items:
                                description: One address of an interface.
                                properties:
                                  address:
                                    description: With its prefix.
                                    maxLength: 512
                                    minLength: 7
                                    type: string
                                  lifetime:
                                    description: When it expires.
                                    format: date-time
                                    type: string
                                  origin:
                                    description: How it came about.
                                    enum:
                                    - dhcp
                                    - linklayer
                                    - manual
                                    - other
                                    - random
                                    type: string
                                  state:
                                    description: Whether it can be used.
                                    enum:
                                    - deprecated
                                    - duplicate
                                    - inaccessible
                                    - invalid
                                    - preferred
                                    - tentative
                                    - unknown
                                    type: string
                                required:
                                - address
                                type: object
                              maxItems: 10
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            autoConfigurationEnabled:
                              description: Whether IPv6 configures itself.
                              type: boolean
                            dhcp:
                              description: Its DHCP clients.
                              minProperties: 1
                              properties:
                                ip4:
                                  description: For IPv4.
                                  minProperties: 1
                                  properties:
                                    config:
                                      description: Its options.
                                      items:
                                        description: A setting.
                                        properties:
                                          key:
                                            description: Its name.
                                            maxLength: 100
                                            minLength: 1
                                            type: string
                                          value:
                                            description: Its value.
                                            maxLength: 10000
                                            minLength: 1
                                            type: string
                                        required:
                                        - key
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    enabled:
                                      description: Whether it runs.
                                      type: boolean
                                  type: object
                                ip6:
                                  description: For IPv6.
                                  minProperties: 1
                                  properties:
                                    config:
                                      description: Its options.
                                      items:
                                        description: A setting.
                                        properties:
                                          key:
                                            description: Its name.
                                            maxLength: 100
                                            minLength: 1
                                            type: string
                                          value:
                                            description: Its value.
                                            maxLength: 10000
                                            minLength: 1
                                            type: string
                                        required:
                                        - key
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    enabled:
                                      description: Whether it runs.
                                      type: boolean
                                  type: object
                              type: object
                            macAddr:
                              description: Its MAC address.
                              maxLength: 512
                              minLength: 1
                              type: string
                          type: object
                        name:
                          description: Its name.
                          maxLength: 512
                          minLength: 2
                          type: string
                      type: object
                    maxItems: 100
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              phase:
                description: How far it has come.
                enum:
                - NotFound
                - Created
                - PoweredOn
                - Pending
                - Ready
                - Deleting
                - Error
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

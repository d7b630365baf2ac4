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
  name: vspheremachinetemplates.infrastructure.cluster.x-k8s.io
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
                  metadata:
                    description: The metadata of each.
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
                      additionalDisksGiB:
                        description: The sizes of its next disks.
                        items:
                          format: int32
                          type: integer
                        type: array
                      cloneMode:
                        description: "`linkedClone`, the default, or `fullClone`. Without a snapshot a clone is full."
                        type: string
                      cryptoKeyID:
                        description: The key provider that makes the key to encrypt it with.
                        maxLength: 128
                        minLength: 1
                        type: string
                      cryptoProfile:
                        description: The name of the storage policy that encrypts it.
                        maxLength: 128
                        minLength: 1
                        type: string
                      customVMXKeys:
                        additionalProperties:
                          type: string
                        description: More keys for its extra configuration.
                        type: object
                      dataDisks:
                        description: New disks, which are destroyed with the VM.
                        items:
                          description: A disk that the template does not have.
                          properties:
                            name:
                              description: A name for people.
                              type: string
                            provisioningMode:
                              description: Thin, Thick or EagerlyZeroed. The default is the storage policy's.
                              enum:
                              - Thin
                              - Thick
                              - EagerlyZeroed
                              type: string
                            sizeGiB:
                              description: Its size.
                              format: int32
                              type: integer
                          required:
                          - name
                          - sizeGiB
                          type: object
                        maxItems: 29
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      datacenter:
                        description: The datacenter; `*` is the only one.
                        type: string
                      datastore:
                        description: The datastore.
                        type: string
                      diskGiB:
                        description: The size of a full clone's first disk. The default is the template's.
                        format: int32
                        type: integer
                      failureDomain:
                        description: No longer used, and not stored.
                        type: string
                      folder:
                        description: The folder. The default is the datacenter's.
                        type: string
                      ftEncryptionMode:
                        description: Whether Fault Tolerance is encrypted.
                        enum:
                        - ftEncryptionDisabled
                        - ftEncryptionOpportunistic
                        - ftEncryptionRequired
                        type: string
                      guestSoftPowerOffTimeout:
                        description: How long trySoft waits. The default is 5m.
                        type: string
                      hardwareVersion:
                        description: The least hardware version, such as `vmx-17`.
                        type: string
                      memoryMiB:
                        description: Its memory. The default is 2048.
                        format: int64
                        type: integer
                      migrateEncryption:
                        description: Whether vMotion is encrypted.
                        enum:
                        - disabled
                        - opportunistic
                        - required
                        type: string
                      namingStrategy:
                        description: How its VSphereVM is named. The default is after the Machine.
                        properties:
                          template:
                            description: >-
                              A Go template with `.machine.name`, `trimSuffix` and `trunc`. The name is cut
                              at 63.
                            type: string
                        type: object
                      nestedHV:
                        description: Whether its guest may run VMs. The default is the template's.
                        type: boolean
                      network:
                        description: Its network cards.
                        properties:
                          devices:
                            description: Its cards, in order.
                            items:
                              description: One network card.
                              properties:
                                addressesFromPools:
                                  description: IPAM pools, from each of which it gets one address.
                                  items:
                                    description: An IPAM pool in the same namespace.
                                    properties:
                                      apiGroup:
                                        description: Its API group.
                                        type: string
                                      kind:
                                        description: Its kind.
                                        type: string
                                      name:
                                        description: Its name.
                                        type: string
                                    required:
                                    - kind
                                    - name
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  type: array
                                deviceName:
                                  description: Its name in the guest. The default is `eth0` and so on.
                                  type: string
                                dhcp4:
                                  description: Whether it asks DHCP for an IPv4 address.
                                  type: boolean
                                dhcp4Overrides:
                                  description: What to take from DHCP for IPv4.
                                  properties:
                                    hostname:
                                      description: The name to send.
                                      type: string
                                    routeMetric:
                                      description: The metric of its routes.
                                      format: int64
                                      type: integer
                                    sendHostname:
                                      description: Whether the name is sent.
                                      type: boolean
                                    useDNS:
                                      description: Whether its DNS servers are used.
                                      type: boolean
                                    useDomains:
                                      description: "`true`, `false` or `route`."
                                      type: string
                                    useHostname:
                                      description: Whether its host name is used.
                                      type: boolean
                                    useMTU:
                                      description: Whether its MTU is used.
                                      type: boolean
                                    useNTP:
                                      description: Whether its time servers are used.
                                      type: boolean
                                    useRoutes:
                                      description: Whether its routes are used.
                                      type: string
                                  type: object
                                dhcp6:
                                  description: Whether it asks DHCP for an IPv6 address.
                                  type: boolean
                                dhcp6Overrides:
                                  description: What to take from DHCP for IPv6.
                                  properties:
                                    hostname:
                                      description: The name to send.
                                      type: string
                                    routeMetric:
                                      description: The metric of its routes.
                                      format: int64
                                      type: integer
                                    sendHostname:
                                      description: Whether the name is sent.
                                      type: boolean
                                    useDNS:
                                      description: Whether its DNS servers are used.
                                      type: boolean
                                    useDomains:
                                      description: "`true`, `false` or `route`."
                                      type: string
                                    useHostname:
                                      description: Whether its host name is used.
                                      type: boolean
                                    useMTU:
                                      description: Whether its MTU is used.
                                      type: boolean
                                    useNTP:
                                      description: Whether its time servers are used.
                                      type: boolean
                                    useRoutes:
                                      description: Whether its routes are used.
                                      type: string
                                  type: object
                                gateway4:
                                  description: The IPv4 gateway.
                                  type: string
                                gateway6:
                                  description: The IPv6 gateway.
                                  type: string
                                ipAddrs:
                                  description: Fixed addresses, in CIDR form.
                                  items:
                                    type: string
                                  type: array
                                macAddr:
                                  description: A fixed MAC address.
                                  type: string
                                mtu:
                                  description: Its MTU.
                                  format: int64
                                  type: integer
                                nameservers:
                                  description: DNS servers.
                                  items:
                                    type: string
                                  type: array
                                networkName:
                                  description: The network in vCenter.
                                  type: string
                                routes:
                                  description: Its routes.
                                  items:
                                    description: A static route.
                                    properties:
                                      metric:
                                        description: Its metric.
                                        format: int32
                                        type: integer
                                      to:
                                        description: The destination.
                                        type: string
                                      via:
                                        description: The next hop.
                                        type: string
                                    required:
                                    - metric
                                    - to
                                    - via
                                    type: object
                                  type: array
                                searchDomains:
                                  description: DNS search domains.
                                  items:
                                    type: string
                                  type: array
                                skipIPAllocation:
                                  description: Lets it go without an address.
                                  type: boolean
                              required:
                              - networkName
                              type: object
                            type: array
                          preferredAPIServerCidr:
                            description: No longer used, and not stored.
                            type: string
                          routes:
                            description: Routes for every card.
                            items:
                              description: A static route.
                              properties:
                                metric:
                                  description: Its metric.
                                  format: int32
                                  type: integer
                                to:
                                  description: The destination.
                                  type: string
                                via:
                                  description: The next hop.
                                  type: string
                              required:
                              - metric
                              - to
                              - via
                              type: object
                            type: array
                        required:
                        - devices
                        type: object
                      numCPUs:
                        description: Its CPUs; at least 2.
                        format: int32
                        type: integer
                      numCoresPerSocket:
                        description: The default is the template's.
                        format: int32
                        type: integer
                      os:
                        description: "`Linux`, the default, or `Windows`."
                        type: string
                      pciDevices:
                        description: Devices to pass through.
                        items:
                          description: A vGPU profile, or a device and its vendor.
                          properties:
                            customLabel:
                              description: Picks among equal devices by their hardware label.
                              type: string
                            deviceId:
                              description: The PCI device id.
                              format: int32
                              type: integer
                            vGPUProfile:
                              description: The name of the profile.
                              type: string
                            vendorId:
                              description: The PCI vendor id.
                              format: int32
                              type: integer
                          type: object
                        type: array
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
                      resourcePool:
                        description: The resource pool.
                        type: string
                      resources:
                        description: Its reservations, limits and shares.
                        minProperties: 1
                        properties:
                          limits:
                            description: The most that it gets.
                            minProperties: 1
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In hertz, such as `2G`.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              memory:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In bytes.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            description: What is reserved for it.
                            minProperties: 1
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In hertz, such as `2G`.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              memory:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In bytes.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            type: object
                          shares:
                            description: Its weight against other VMs.
                            minProperties: 1
                            properties:
                              cpu:
                                description: For processor time.
                                format: int32
                                minimum: 1.0
                                type: integer
                              memory:
                                description: For memory.
                                format: int32
                                minimum: 1.0
                                type: integer
                            type: object
                        type: object
                      server:
                        description: The vCenter. The default is the cluster's.
                        type: string
                      snapshot:
                        description: The snapshot for a linked clone. The default is the current one.
                        type: string
                      storagePolicyName:
                        description: A storage policy for the VM and its disks.
                        type: string
                      tagIDs:
                        description: Tags to attach, by their ids.
                        items:
                          type: string
                        type: array
                      template:
                        description: "The VM to clone: a name, a path or an instance UUID."
                        minLength: 1
                        type: string
                      thumbprint:
                        description: The fingerprint of its certificate. The default is the cluster's.
                        type: string
                    required:
                    - network
                    - template
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: false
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
                      additionalDisksGiB:
                        description: The sizes of its next disks.
                        items:
                          format: int32
                          type: integer
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: atomic
                      cloneMode:
                        description: "`linkedClone`, the default, or `fullClone`. Without a snapshot a clone is full."
                        enum:
                        - fullClone
                        - linkedClone
                        type: string
                      cryptoKeyID:
                        description: The key provider that makes the key to encrypt it with.
                        maxLength: 128
                        minLength: 1
                        type: string
                      cryptoProfile:
                        description: The name of the storage policy that encrypts it.
                        maxLength: 128
                        minLength: 1
                        type: string
                      customVMXKeys:
                        additionalProperties:
                          type: string
                        description: More keys for its extra configuration.
                        type: object
                      dataDisks:
                        description: New disks, which are destroyed with the VM.
                        items:
                          description: A disk that the template does not have.
                          properties:
                            name:
                              description: A name for people.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            provisioningMode:
                              description: Thin, Thick or EagerlyZeroed. The default is the storage policy's.
                              enum:
                              - Thin
                              - Thick
                              - EagerlyZeroed
                              type: string
                            sizeGiB:
                              description: Its size.
                              format: int32
                              minimum: 1.0
                              type: integer
                          required:
                          - name
                          - sizeGiB
                          type: object
                        maxItems: 29
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      datacenter:
                        description: The datacenter; `*` is the only one.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      datastore:
                        description: The datastore.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      diskGiB:
                        description: The size of a full clone's first disk. The default is the template's.
                        format: int32
                        minimum: 1.0
                        type: integer
                      folder:
                        description: The folder. The default is the datacenter's.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      ftEncryptionMode:
                        description: Whether Fault Tolerance is encrypted.
                        enum:
                        - ftEncryptionDisabled
                        - ftEncryptionOpportunistic
                        - ftEncryptionRequired
                        type: string
                      guestSoftPowerOffTimeoutSeconds:
                        description: How long trySoft waits. The default is 300.
                        format: int32
                        minimum: 1.0
                        type: integer
                      hardwareVersion:
                        description: The least hardware version, such as `vmx-17`.
                        maxLength: 128
                        minLength: 1
                        type: string
                      memoryMiB:
                        description: Its memory. The default is 2048.
                        format: int64
                        minimum: 1.0
                        type: integer
                      migrateEncryption:
                        description: Whether vMotion is encrypted.
                        enum:
                        - disabled
                        - opportunistic
                        - required
                        type: string
                      naming:
                        description: How its VSphereVM is named. The default is after the Machine.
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
                      nestedHV:
                        description: Whether its guest may run VMs. The default is the template's.
                        type: boolean
                      network:
                        description: Its network cards.
                        properties:
                          devices:
                            description: Its cards, in order.
                            items:
                              description: One network card.
                              properties:
                                addressesFromPools:
                                  description: IPAM pools, from each of which it gets one address.
                                  items:
                                    description: An IPAM pool in the same namespace.
                                    properties:
                                      apiGroup:
                                        description: Its API group.
                                        maxLength: 253
                                        minLength: 1
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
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
                                    - apiGroup
                                    - kind
                                    - name
                                    type: object
                                  maxItems: 128
                                  type: array
                                  x-kubernetes-list-type: atomic
                                deviceName:
                                  description: Its name in the guest. The default is `eth0` and so on.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                dhcp4:
                                  description: Whether it asks DHCP for an IPv4 address.
                                  type: boolean
                                dhcp4Overrides:
                                  description: What to take from DHCP for IPv4.
                                  properties:
                                    hostname:
                                      description: The name to send.
                                      maxLength: 1024
                                      type: string
                                    routeMetric:
                                      description: The metric of its routes.
                                      format: int32
                                      minimum: 0.0
                                      type: integer
                                    sendHostname:
                                      description: Whether the name is sent.
                                      type: boolean
                                    useDNS:
                                      description: Whether its DNS servers are used.
                                      type: boolean
                                    useDomains:
                                      description: "`true`, `false` or `route`."
                                      maxLength: 128
                                      type: string
                                    useHostname:
                                      description: Whether its host name is used.
                                      type: boolean
                                    useMTU:
                                      description: Whether its MTU is used.
                                      type: boolean
                                    useNTP:
                                      description: Whether its time servers are used.
                                      type: boolean
                                    useRoutes:
                                      description: Whether its routes are used.
                                      maxLength: 128
                                      type: string
                                  type: object
                                dhcp6:
                                  description: Whether it asks DHCP for an IPv6 address.
                                  type: boolean
                                dhcp6Overrides:
                                  description: What to take from DHCP for IPv6.
                                  properties:
                                    hostname:
                                      description: The name to send.
                                      maxLength: 1024
                                      type: string
                                    routeMetric:
                                      description: The metric of its routes.
                                      format: int32
                                      minimum: 0.0
                                      type: integer
                                    sendHostname:
                                      description: Whether the name is sent.
                                      type: boolean
                                    useDNS:
                                      description: Whether its DNS servers are used.
                                      type: boolean
                                    useDomains:
                                      description: "`true`, `false` or `route`."
                                      maxLength: 128
                                      type: string
                                    useHostname:
                                      description: Whether its host name is used.
                                      type: boolean
                                    useMTU:
                                      description: Whether its MTU is used.
                                      type: boolean
                                    useNTP:
                                      description: Whether its time servers are used.
                                      type: boolean
                                    useRoutes:
                                      description: Whether its routes are used.
                                      maxLength: 128
                                      type: string
                                  type: object
                                gateway4:
                                  description: The IPv4 gateway.
                                  maxLength: 64
                                  minLength: 1
                                  type: string
                                gateway6:
                                  description: The IPv6 gateway.
                                  maxLength: 64
                                  minLength: 1
                                  type: string
                                ipAddrs:
                                  description: Fixed addresses, in CIDR form.
                                  items:
                                    maxLength: 39
                                    minLength: 1
                                    type: string
                                  maxItems: 128
                                  type: array
                                  x-kubernetes-list-type: atomic
                                macAddr:
                                  description: A fixed MAC address.
                                  maxLength: 23
                                  minLength: 1
                                  type: string
                                mtu:
                                  description: Its MTU.
                                  format: int64
                                  type: integer
                                nameservers:
                                  description: DNS servers.
                                  items:
                                    maxLength: 64
                                    minLength: 1
                                    type: string
                                  maxItems: 128
                                  type: array
                                  x-kubernetes-list-type: atomic
                                networkName:
                                  description: The network in vCenter.
                                  maxLength: 2048
                                  minLength: 1
                                  type: string
                                routes:
                                  description: Its routes.
                                  items:
                                    description: A static route.
                                    properties:
                                      metric:
                                        description: Its metric.
                                        format: int32
                                        minimum: 0.0
                                        type: integer
                                      to:
                                        description: The destination.
                                        maxLength: 39
                                        minLength: 1
                                        type: string
                                      via:
                                        description: The next hop.
                                        maxLength: 39
                                        minLength: 1
                                        type: string
                                    required:
                                    - metric
                                    - to
                                    - via
                                    type: object
                                  maxItems: 512
                                  type: array
                                  x-kubernetes-list-type: atomic
                                searchDomains:
                                  description: DNS search domains.
                                  items:
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  maxItems: 128
                                  type: array
                                  x-kubernetes-list-type: atomic
                                skipIPAllocation:
                                  description: Lets it go without an address.
                                  type: boolean
                              required:
                              - networkName
                              type: object
                            maxItems: 128
                            type: array
                            x-kubernetes-list-type: atomic
                          routes:
                            description: Routes for every card.
                            items:
                              description: A static route.
                              properties:
                                metric:
                                  description: Its metric.
                                  format: int32
                                  minimum: 0.0
                                  type: integer
                                to:
                                  description: The destination.
                                  maxLength: 39
                                  minLength: 1
                                  type: string
                                via:
                                  description: The next hop.
                                  maxLength: 39
                                  minLength: 1
                                  type: string
                              required:
                              - metric
                              - to
                              - via
                              type: object
                            maxItems: 512
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - devices
                        type: object
                      numCPUs:
                        description: Its CPUs; at least 2.
                        format: int32
                        minimum: 2.0
                        type: integer
                      numCoresPerSocket:
                        description: The default is the template's.
                        format: int32
                        minimum: 0.0
                        type: integer
                      os:
                        description: "`Linux`, the default, or `Windows`."
                        maxLength: 128
                        minLength: 1
                        type: string
                      pciDevices:
                        description: Devices to pass through.
                        items:
                          description: A vGPU profile, or a device and its vendor.
                          properties:
                            customLabel:
                              description: Picks among equal devices by their hardware label.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            deviceId:
                              description: The PCI device id.
                              format: int32
                              type: integer
                            vGPUProfile:
                              description: The name of the profile.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            vendorId:
                              description: The PCI vendor id.
                              format: int32
                              type: integer
                          type: object
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: atomic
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
                      resourcePool:
                        description: The resource pool.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      resources:
                        description: Its reservations, limits and shares.
                        minProperties: 1
                        properties:
                          limits:
                            description: The most that it gets.
                            minProperties: 1
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In hertz, such as `2G`.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              memory:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In bytes.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            description: What is reserved for it.
                            minProperties: 1
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In hertz, such as `2G`.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              memory:
                                anyOf:
                                - type: integer
                                - type: string
                                description: In bytes.
                                pattern: >-
                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                            type: object
                          shares:
                            description: Its weight against other VMs.
                            minProperties: 1
                            properties:
                              cpu:
                                description: For processor time.
                                format: int32
                                minimum: 1.0
                                type: integer
                              memory:
                                description: For memory.
                                format: int32
                                minimum: 1.0
                                type: integer
                            type: object
                        type: object
                      server:
                        description: The vCenter. The default is the cluster's.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      snapshot:
                        description: The snapshot for a linked clone. The default is the current one.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      storagePolicyName:
                        description: A storage policy for the VM and its disks.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      tagIDs:
                        description: Tags to attach, by their ids.
                        items:
                          maxLength: 1024
                          minLength: 1
                          type: string
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: atomic
                      template:
                        description: "The VM to clone: a name, a path or an instance UUID."
                        maxLength: 2048
                        minLength: 1
                        type: string
                      thumbprint:
                        description: The fingerprint of its certificate. The default is the cluster's.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - network
                    - template
                    type: object
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true

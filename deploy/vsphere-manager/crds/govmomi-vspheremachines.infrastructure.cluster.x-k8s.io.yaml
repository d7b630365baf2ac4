# For the govmomi cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
  name: vspheremachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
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
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: string
    - jsonPath: .spec.providerID
      name: ProviderID
      type: string
    - jsonPath: .metadata.ownerReferences[?(@.kind=="Machine")].name
      name: Machine
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The vCenter side of a Machine.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The VM that it wants.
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
              customVMXKeys:
                additionalProperties:
                  type: string
                description: More keys for its extra configuration.
                type: object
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
                description: The name of a deployment zone.
                type: string
              folder:
                description: The folder. The default is the datacenter's.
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
                    description: No longer used; it must be empty.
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
                description: The default is all in one socket.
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
                description: "How the VM is turned off: hard, soft or trySoft."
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
          status:
            description: The VM that it has.
            properties:
              addresses:
                description: Its addresses and its name.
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
                type: array
              conditions:
                description: The steps so far.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When any other field last changed.
                      format: date-time
                      type: string
                    message:
                      description: Details for people.
                      type: string
                    reason:
                      description: "While not true: why, as one word."
                      type: string
                    severity:
                      description: "While false: `Error`, `Warning` or `Info`."
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              failureMessage:
                description: For people.
                type: string
              failureReason:
                description: As one word.
                type: string
              network:
                description: Its network cards.
                items:
                  description: One network card as the guest reports it.
                  properties:
                    connected:
                      description: Whether it is connected.
                      type: boolean
                    ipAddrs:
                      description: Its addresses.
                      items:
                        type: string
                      type: array
                    macAddr:
                      description: Its MAC address.
                      type: string
                    networkName:
                      description: Its network.
                      type: string
                  required:
                  - macAddr
                  type: object
                type: array
              ready:
                description: Whether the VM runs and has an address.
                type: boolean
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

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
  name: vspherefailuredomains.infrastructure.cluster.x-k8s.io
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
    kind: VSphereFailureDomain
    listKind: VSphereFailureDomainList
    plural: vspherefailuredomains
    singular: vspherefailuredomain
  scope: Cluster
  versions:
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A part of vCenter's inventory that fails as one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which part. It cannot change.
            properties:
              region:
                description: The tag of its region.
                properties:
                  autoConfigure:
                    description: No longer used, and not stored.
                    type: boolean
                  name:
                    description: The tag.
                    type: string
                  tagCategory:
                    description: The tag's category.
                    type: string
                  type:
                    description: Datacenter, ComputeCluster or HostGroup.
                    enum:
                    - Datacenter
                    - ComputeCluster
                    - HostGroup
                    type: string
                required:
                - name
                - tagCategory
                - type
                type: object
              topology:
                description: Its objects.
                properties:
                  computeCluster:
                    description: The compute cluster.
                    type: string
                  datacenter:
                    description: The datacenter.
                    type: string
                  datastore:
                    description: The datastore.
                    type: string
                  hosts:
                    description: Groups within that cluster.
                    properties:
                      hostGroupName:
                        description: The hosts that they run on.
                        type: string
                      vmGroupName:
                        description: The group that VMs are added to.
                        type: string
                    required:
                    - hostGroupName
                    - vmGroupName
                    type: object
                  networkConfigurations:
                    description: The same, with settings for each. It excludes `networks`.
                    items:
                      description: >-
                        What a failure domain sets of one network device. What it leaves unset is the
                        machine's.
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
                        nameservers:
                          description: DNS servers.
                          items:
                            type: string
                          type: array
                        networkName:
                          description: The network in vCenter.
                          type: string
                        searchDomains:
                          description: DNS search domains.
                          items:
                            type: string
                          type: array
                      required:
                      - networkName
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - networkName
                    x-kubernetes-list-type: map
                  networks:
                    description: The networks of a VM's devices, in order.
                    items:
                      type: string
                    type: array
                required:
                - datacenter
                type: object
              zone:
                description: The tag of its zone.
                properties:
                  autoConfigure:
                    description: No longer used, and not stored.
                    type: boolean
                  name:
                    description: The tag.
                    type: string
                  tagCategory:
                    description: The tag's category.
                    type: string
                  type:
                    description: Datacenter, ComputeCluster or HostGroup.
                    enum:
                    - Datacenter
                    - ComputeCluster
                    - HostGroup
                    type: string
                required:
                - name
                - tagCategory
                - type
                type: object
            required:
            - region
            - topology
            - zone
            type: object
        type: object
    served: true
    storage: false
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A part of vCenter's inventory that fails as one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which part. It cannot change.
            properties:
              region:
                description: The tag of its region.
                properties:
                  name:
                    description: The tag.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  tagCategory:
                    description: The tag's category.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  type:
                    description: Datacenter, ComputeCluster or HostGroup.
                    enum:
                    - Datacenter
                    - ComputeCluster
                    - HostGroup
                    type: string
                required:
                - name
                - tagCategory
                - type
                type: object
              topology:
                description: Its objects.
                properties:
                  computeCluster:
                    description: The compute cluster.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  datacenter:
                    description: The datacenter.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  datastore:
                    description: The datastore.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  hosts:
                    description: Groups within that cluster.
                    properties:
                      hostGroupName:
                        description: The hosts that they run on.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      vmGroupName:
                        description: The group that VMs are added to.
                        maxLength: 2048
                        minLength: 1
                        type: string
                    required:
                    - hostGroupName
                    - vmGroupName
                    type: object
                  networkConfigurations:
                    description: The same, with settings for each. It excludes `networks`.
                    items:
                      description: >-
                        What a failure domain sets of one network device. What it leaves unset is the
                        machine's.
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
                        searchDomains:
                          description: DNS search domains.
                          items:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - networkName
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-map-keys:
                    - networkName
                    x-kubernetes-list-type: map
                  networks:
                    description: The networks of a VM's devices, in order.
                    items:
                      maxLength: 2048
                      minLength: 1
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - datacenter
                type: object
              zone:
                description: The tag of its zone.
                properties:
                  name:
                    description: The tag.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  tagCategory:
                    description: The tag's category.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  type:
                    description: Datacenter, ComputeCluster or HostGroup.
                    enum:
                    - Datacenter
                    - ComputeCluster
                    - HostGroup
                    type: string
                required:
                - name
                - tagCategory
                - type
                type: object
            required:
            - region
            - topology
            - zone
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true

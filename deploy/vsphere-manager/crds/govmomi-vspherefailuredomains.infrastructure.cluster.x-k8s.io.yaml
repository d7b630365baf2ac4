# For the govmomi cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
  name: vspherefailuredomains.infrastructure.cluster.x-k8s.io
spec:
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
  - name: v1beta1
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
                    description: Whether the manager creates and attaches the tag.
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
                    description: Whether the manager creates and attaches the tag.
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
    storage: true

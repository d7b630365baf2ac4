# For the supervisor cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
  name: vspheremachinetemplates.vmware.infrastructure.cluster.x-k8s.io
spec:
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
  - name: v1beta1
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
                        description: The Machine's zone. The manager sets it.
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
    storage: true
    subresources:
      status: {}

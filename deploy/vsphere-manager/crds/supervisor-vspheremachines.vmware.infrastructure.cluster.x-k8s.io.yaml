# For the supervisor cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
  name: vspheremachines.vmware.infrastructure.cluster.x-k8s.io
spec:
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
          status:
            description: The one that it has.
            properties:
              addresses:
                description: Its addresses.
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
              ready:
                description: Whether it runs and has an address.
                type: boolean
              vmID:
                description: Its BIOS UUID.
                type: string
              vmIp:
                description: Its first address.
                type: string
              vmstatus:
                description: How far it has come, in one word.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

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
  name: vsphereclustertemplates.vmware.infrastructure.cluster.x-k8s.io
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
    kind: VSphereClusterTemplate
    listKind: VSphereClusterTemplateList
    plural: vsphereclustertemplates
    singular: vsphereclustertemplate
  scope: Namespaced
  versions:
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A VSphereCluster for a ClusterClass.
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
                      controlPlaneEndpoint:
                        description: The address of its API server. The manager sets it unless you do.
                        properties:
                          host:
                            description: A host name or an address.
                            maxLength: 512
                            type: string
                          port:
                            description: A port.
                            format: int32
                            type: integer
                        type: object
                      network:
                        description: Its network.
                        minProperties: 1
                        properties:
                          nsxVPC:
                            description: For the provider NSX-VPC.
                            minProperties: 1
                            properties:
                              createSubnetSet:
                                description: >-
                                  If false, the cluster gets no SubnetSet, and each machine needs a primary
                                  interface.
                                type: boolean
                            type: object
                            x-kubernetes-validations:
                            - message: createSubnetSet cannot change
                              rule: >-
                                has(self.createSubnetSet) == has(oldSelf.createSubnetSet) &&
                                self.createSubnetSet == oldSelf.createSubnetSet
                        type: object
                        x-kubernetes-validations:
                        - message: nsxVPC cannot be added or removed
                          rule: has(self.nsxVPC) == has(oldSelf.nsxVPC)
                    type: object
                    x-kubernetes-validations:
                    - message: network cannot be added or removed
                      rule: has(self.network) == has(oldSelf.network)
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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A VSphereCluster for a ClusterClass.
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
                    minProperties: 1
                    properties:
                      controlPlaneEndpoint:
                        description: The address of its API server. The manager sets it unless you do.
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
                      network:
                        description: Its network.
                        minProperties: 1
                        properties:
                          nsxVPC:
                            description: For the provider NSX-VPC.
                            minProperties: 1
                            properties:
                              createSubnetSet:
                                description: >-
                                  If false, the cluster gets no SubnetSet, and each machine needs a primary
                                  interface.
                                type: boolean
                            type: object
                            x-kubernetes-validations:
                            - message: createSubnetSet cannot change
                              rule: >-
                                has(self.createSubnetSet) == has(oldSelf.createSubnetSet) &&
                                self.createSubnetSet == oldSelf.createSubnetSet
                        type: object
                        x-kubernetes-validations:
                        - message: nsxVPC cannot be added or removed
                          rule: has(self.nsxVPC) == has(oldSelf.nsxVPC)
                    type: object
                    x-kubernetes-validations:
                    - message: network cannot be added or removed
                      rule: has(self.network) == has(oldSelf.network)
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true

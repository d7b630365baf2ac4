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
  name: vsphereclustertemplates.infrastructure.cluster.x-k8s.io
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
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true

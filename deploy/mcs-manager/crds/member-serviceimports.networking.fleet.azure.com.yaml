# For the member cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceimports.networking.fleet.azure.com
spec:
  group: networking.fleet.azure.com
  names:
    categories:
    - fleet-networking
    kind: ServiceImport
    listKind: ServiceImportList
    plural: serviceimports
    shortNames:
    - svcimport
    singular: serviceimport
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A service that clusters of the fleet export. Other agents fill in its status.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            description: Who exports the service, and in what shape.
            properties:
              clusters:
                description: The exporters. With none, there is nothing to import.
                items:
                  description: A cluster that exports the service.
                  properties:
                    cluster:
                      description: The cluster's name in the fleet.
                      type: string
                  required:
                  - cluster
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - cluster
                x-kubernetes-list-type: map
              ips:
                description: The virtual address of a ClusterSetIP service.
                items:
                  type: string
                maxItems: 1
                type: array
              ports:
                description: The service's ports.
                items:
                  description: A port of the exported service.
                  properties:
                    appProtocol:
                      description: The application protocol, as on a Service.
                      type: string
                    name:
                      description: Tells the port from the others. A single port needs none.
                      type: string
                    port:
                      description: The number that clients connect to.
                      format: int32
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    protocol:
                      default: TCP
                      description: The transport protocol.
                      enum:
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                    targetPort:
                      anyOf:
                      - type: integer
                      - type: string
                      description: >-
                        The number or name of the port on the pods. Absent or 0 means the same as
                        `port`.
                      x-kubernetes-int-or-string: true
                  required:
                  - port
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              sessionAffinity:
                description: ClientIP keeps each client with one endpoint; None does not.
                type: string
              sessionAffinityConfig:
                description: Settings of the session affinity.
                properties:
                  clientIP:
                    description: Settings of affinity by client address.
                    properties:
                      timeoutSeconds:
                        description: How long an idle client stays with its endpoint.
                        format: int32
                        type: integer
                    type: object
                type: object
              type:
                description: Whether the service has a virtual address.
                enum:
                - ClusterSetIP
                - Headless
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name max length is 63
          rule: size(self.metadata.name) < 64
    served: true
    storage: true
    subresources:
      status: {}

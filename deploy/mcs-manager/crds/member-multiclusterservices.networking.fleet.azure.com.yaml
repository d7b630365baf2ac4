# For the member cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multiclusterservices.networking.fleet.azure.com
spec:
  group: networking.fleet.azure.com
  names:
    categories:
    - fleet-networking
    kind: MultiClusterService
    listKind: MultiClusterServiceList
    plural: multiclusterservices
    shortNames:
    - mcs
    singular: multiclusterservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.serviceImport.name
      name: Service-Import
      type: string
    - jsonPath: .status.loadBalancer.ingress[0].ip
      name: External-IP
      type: string
    - jsonPath: .status.conditions[?(@.type=='Valid')].status
      name: Is-Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Puts a load balancer in this cluster in front of a service that the fleet
          exports.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to import.
            properties:
              serviceImport:
                description: The ServiceImport to create and own, in the same namespace.
                properties:
                  name:
                    description: The name, which is also that of the exported Service.
                    maxLength: 63
                    pattern: ^([a-z]([-a-z0-9]*[a-z0-9])?)$
                    type: string
                required:
                - name
                type: object
            type: object
          status:
            description: How the import is going.
            properties:
              conditions:
                description: "`Valid` is true while a cluster exports the service and this object owns the import."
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              loadBalancer:
                description: The addresses of the derived Service.
                properties:
                  ingress:
                    description: Where the load balancer takes traffic.
                    items:
                      properties:
                        hostname:
                          description: Its DNS name.
                          type: string
                        ip:
                          description: Its IP address.
                          type: string
                        ipMode:
                          description: VIP if packets reach nodes with that address, else Proxy.
                          type: string
                        ports:
                          description: The state of each port.
                          items:
                            properties:
                              error:
                                description: What is wrong with the port, as a CamelCase word.
                                maxLength: 316
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                type: string
                              port:
                                description: The port's number.
                                format: int32
                                type: integer
                              protocol:
                                default: TCP
                                description: TCP, UDP or SCTP.
                                type: string
                            required:
                            - error
                            - port
                            - protocol
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name max length is 63
          rule: size(self.metadata.name) < 64
    served: true
    storage: true
    subresources:
      status: {}

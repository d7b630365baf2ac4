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
  name: vsphereclusters.vmware.infrastructure.cluster.x-k8s.io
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
    kind: VSphereCluster
    listKind: VSphereClusterList
    plural: vsphereclusters
    singular: vspherecluster
  scope: Namespaced
  versions:
  - deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The supervisor's side of a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Its endpoint.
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
          status:
            description: What has been made for it.
            properties:
              conditions:
                description: Conditions with a severity.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When it last changed.
                      format: date-time
                      type: string
                    message:
                      description: Details for people.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: Why, as one word.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: "While a legacy one is false: `Error`, `Warning` or `Info`."
                      maxLength: 32
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              failureDomains:
                additionalProperties:
                  description: A place where machines can go.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: Anything else that is known of it.
                      type: object
                    controlPlane:
                      description: Whether control-plane machines may.
                      type: boolean
                  type: object
                description: The supervisor's zones.
                type: object
              ready:
                description: Unset at first, and then true for good.
                type: boolean
              resourcePolicyName:
                description: No longer used, and not stored.
                type: string
              v1beta2:
                description: What goes with the newer version.
                properties:
                  conditions:
                    description: Standard conditions.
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
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                type: object
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: ControlPlane Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 10
      type: string
    - jsonPath: .status.initialization.provisioned
      name: Provisioned
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: The supervisor's side of a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Its endpoint.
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
          status:
            description: What has been made for it.
            minProperties: 1
            properties:
              conditions:
                description: Standard conditions.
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
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deprecated:
                description: What goes with an older version.
                properties:
                  v1beta1:
                    description: What `v1beta1` shows.
                    properties:
                      conditions:
                        description: Conditions with a severity.
                        items:
                          description: One aspect of an object's state.
                          properties:
                            lastTransitionTime:
                              description: When it last changed.
                              format: date-time
                              type: string
                            message:
                              description: Details for people.
                              maxLength: 10240
                              minLength: 1
                              type: string
                            reason:
                              description: Why, as one word.
                              maxLength: 256
                              minLength: 1
                              type: string
                            severity:
                              description: "While a legacy one is false: `Error`, `Warning` or `Info`."
                              maxLength: 32
                              type: string
                            status:
                              description: "`True`, `False` or `Unknown`."
                              type: string
                            type:
                              description: Which aspect.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - lastTransitionTime
                          - status
                          - type
                          type: object
                        type: array
                    type: object
                type: object
              failureDomains:
                description: The supervisor's zones.
                items:
                  description: A place where machines can go.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: Anything else that is known of it.
                      type: object
                    controlPlane:
                      description: Whether control-plane machines may.
                      type: boolean
                    name:
                      description: What Machines call it.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              initialization:
                description: Whether it has been provisioned.
                minProperties: 1
                properties:
                  provisioned:
                    description: Unset at first, and then true for good.
                    type: boolean
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

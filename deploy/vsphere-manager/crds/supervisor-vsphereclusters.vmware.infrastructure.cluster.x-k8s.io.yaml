# For the supervisor cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
  name: vsphereclusters.vmware.infrastructure.cluster.x-k8s.io
spec:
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
  - name: v1beta1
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
                    type: string
                  port:
                    description: A port.
                    format: int32
                    type: integer
                required:
                - host
                - port
                type: object
            type: object
          status:
            description: What has been made for it.
            properties:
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
                description: Whether machines can be made.
                type: boolean
              resourcePolicyName:
                description: Its VirtualMachineSetResourcePolicy.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

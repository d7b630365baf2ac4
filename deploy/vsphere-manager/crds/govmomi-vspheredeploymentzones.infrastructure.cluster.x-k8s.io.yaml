# For the govmomi cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
  name: vspheredeploymentzones.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereDeploymentZone
    listKind: VSphereDeploymentZoneList
    plural: vspheredeploymentzones
    singular: vspheredeploymentzone
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: A failure domain of one vCenter, as Machines name it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Where it is.
            properties:
              controlPlane:
                description: Whether control-plane machines may go there. Unset is true.
                type: boolean
              failureDomain:
                description: The name of its VSphereFailureDomain.
                type: string
              placementConstraint:
                description: Where its VMs go.
                properties:
                  folder:
                    description: A folder.
                    type: string
                  resourcePool:
                    description: A resource pool.
                    type: string
                type: object
              server:
                description: Its vCenter.
                type: string
            required:
            - placementConstraint
            type: object
          status:
            description: Whether all of that exists.
            properties:
              conditions:
                description: Why, or why not.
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
              ready:
                description: Whether clusters can use it. Unset until that has been checked.
                type: boolean
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}

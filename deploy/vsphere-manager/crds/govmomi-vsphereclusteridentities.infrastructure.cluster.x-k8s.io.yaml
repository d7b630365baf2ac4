# For the govmomi cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-vsphere
    cluster.x-k8s.io/v1beta1: v1beta1
  name: vsphereclusteridentities.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereClusterIdentity
    listKind: VSphereClusterIdentityList
    plural: vsphereclusteridentities
    singular: vsphereclusteridentity
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: Credentials that several namespaces may use.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which, and for whom.
            properties:
              allowedNamespaces:
                description: Without it, nobody may.
                properties:
                  selector:
                    description: An empty selector is all.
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
                type: object
              secretName:
                description: A Secret in the manager's namespace with `username` and `password`.
                minLength: 1
                type: string
            type: object
          status:
            description: Whether they are there.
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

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
  name: providerserviceaccounts.vmware.infrastructure.cluster.x-k8s.io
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
    kind: ProviderServiceAccount
    listKind: ProviderServiceAccountList
    plural: providerserviceaccounts
    singular: providerserviceaccount
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.ref.name
      name: VSphereCluster
      type: string
    - jsonPath: .spec.targetNamespace
      name: TargetNamespace
      type: string
    - jsonPath: .spec.targetSecretName
      name: TargetSecretName
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    deprecated: true
    deprecationWarning: ProviderServiceAccount is deprecated, and a later release may drop it
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: An account on the supervisor whose token a guest cluster gets.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What it may do, and where its token goes.
            properties:
              ref:
                description: The VSphereCluster of the guest.
                properties:
                  apiVersion:
                    description: Its API version.
                    type: string
                  fieldPath:
                    description: A part of it.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  resourceVersion:
                    description: Its version.
                    type: string
                  uid:
                    description: Its uid.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              rules:
                description: Its rights in this namespace.
                items:
                  description: >-
                    PolicyRule holds information that describes a policy rule, but does not contain
                    information about who the rule applies to or which namespace the rule applies to.
                  properties:
                    apiGroups:
                      description: >-
                        APIGroups is the name of the APIGroup that contains the resources.  If multiple
                        API groups are specified, any action requested against one of the enumerated
                        resources in any API group will be allowed. "" represents the core API group and "*"
                        represents all API groups.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    nonResourceURLs:
                      description: >-
                        NonResourceURLs is a set of partial urls that a user should have access to.  *s
                        are allowed, but only as the full, final step in the path Since non-resource
                        URLs are not namespaced, this field is only applicable for ClusterRoles referenced
                        from a ClusterRoleBinding. Rules can either apply to API resources (such as "pods"
                        or "secrets") or non-resource URL paths (such as "/api"),  but not both.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    resourceNames:
                      description: >-
                        ResourceNames is an optional white list of names that the rule applies to.  An
                        empty set means that everything is allowed.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    resources:
                      description: >-
                        Resources is a list of resources this rule applies to. '*' represents all
                        resources.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    verbs:
                      description: >-
                        Verbs is a list of Verbs that apply to ALL the ResourceKinds contained in this
                        rule. '*' represents all verbs.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - verbs
                  type: object
                type: array
              targetNamespace:
                description: The namespace in the guest.
                type: string
              targetSecretName:
                description: The Secret there.
                type: string
            required:
            - ref
            - rules
            - targetNamespace
            - targetSecretName
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.ref.name
      name: VSphereCluster
      type: string
    - jsonPath: .spec.targetNamespace
      name: TargetNamespace
      type: string
    - jsonPath: .spec.targetSecretName
      name: TargetSecretName
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    deprecated: true
    deprecationWarning: ProviderServiceAccount is deprecated, and a later release may drop it
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: An account on the supervisor whose token a guest cluster gets.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What it may do, and where its token goes.
            properties:
              ref:
                description: The VSphereCluster of the guest.
                properties:
                  apiVersion:
                    description: Its API version.
                    type: string
                  fieldPath:
                    description: A part of it.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  resourceVersion:
                    description: Its version.
                    type: string
                  uid:
                    description: Its uid.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              rules:
                description: Its rights in this namespace.
                items:
                  description: >-
                    PolicyRule holds information that describes a policy rule, but does not contain
                    information about who the rule applies to or which namespace the rule applies to.
                  properties:
                    apiGroups:
                      description: >-
                        APIGroups is the name of the APIGroup that contains the resources.  If multiple
                        API groups are specified, any action requested against one of the enumerated
                        resources in any API group will be allowed. "" represents the core API group and "*"
                        represents all API groups.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    nonResourceURLs:
                      description: >-
                        NonResourceURLs is a set of partial urls that a user should have access to.  *s
                        are allowed, but only as the full, final step in the path Since non-resource
                        URLs are not namespaced, this field is only applicable for ClusterRoles referenced
                        from a ClusterRoleBinding. Rules can either apply to API resources (such as "pods"
                        or "secrets") or non-resource URL paths (such as "/api"),  but not both.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    resourceNames:
                      description: >-
                        ResourceNames is an optional white list of names that the rule applies to.  An
                        empty set means that everything is allowed.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    resources:
                      description: >-
                        Resources is a list of resources this rule applies to. '*' represents all
                        resources.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    verbs:
                      description: >-
                        Verbs is a list of Verbs that apply to ALL the ResourceKinds contained in this
                        rule. '*' represents all verbs.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - verbs
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              targetNamespace:
                description: The namespace in the guest.
                maxLength: 63
                minLength: 1
                type: string
              targetSecretName:
                description: The Secret there.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - ref
            - rules
            - targetNamespace
            - targetSecretName
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

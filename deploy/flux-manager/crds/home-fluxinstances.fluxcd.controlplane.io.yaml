# For the home cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fluxinstances.fluxcd.controlplane.io
spec:
  group: fluxcd.controlplane.io
  names:
    categories:
    - fluxcd
    - fluxcd-appliers
    kind: FluxInstance
    listKind: FluxInstanceList
    plural: fluxinstances
    singular: fluxinstance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .status.lastAttemptedRevision
      name: Revision
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Installs Flux and keeps it current.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which Flux to install, and how.
            properties:
              cluster:
                description: What kind of cluster this is.
                properties:
                  domain:
                    default: cluster.local
                    description: The cluster's DNS domain.
                    type: string
                  multitenant:
                    default: false
                    description: Whether tenants are kept to their namespaces and ServiceAccounts.
                    type: boolean
                  multitenantWorkloadIdentity:
                    default: false
                    description: >-
                      Whether objects that name none get the tenant's default, rather than the
                      controller's.
                    type: boolean
                  networkPolicy:
                    default: true
                    description: Whether NetworkPolicies shield the controllers.
                    type: boolean
                  objectLevelWorkloadIdentity:
                    description: Whether each Flux object may name its own cloud identity.
                    type: boolean
                  size:
                    description: How much Flux has to do.
                    enum:
                    - small
                    - medium
                    - large
                    type: string
                  tenantDefaultDecryptionServiceAccount:
                    description: The same, for decryption.
                    type: string
                  tenantDefaultKubeConfigServiceAccount:
                    description: The same, for reaching other clusters.
                    type: string
                  tenantDefaultServiceAccount:
                    description: The ServiceAccount for tenants' objects that name none.
                    type: string
                  type:
                    default: kubernetes
                    description: The platform. Only `openshift` changes anything.
                    enum:
                    - kubernetes
                    - openshift
                    - aws
                    - azure
                    - gcp
                    type: string
                type: object
                x-kubernetes-validations:
                - message: multitenantWorkloadIdentity needs objectLevelWorkloadIdentity
                  rule: >-
                    (has(self.objectLevelWorkloadIdentity) && self.objectLevelWorkloadIdentity) ||
                    !has(self.multitenantWorkloadIdentity) || !self.multitenantWorkloadIdentity
              commonMetadata:
                description: Labels and annotations for every applied object.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to set.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to set.
                    type: object
                type: object
              components:
                description: The controllers. The default is source, kustomize, helm and notification.
                items:
                  description: One of Flux's controllers.
                  enum:
                  - source-controller
                  - kustomize-controller
                  - helm-controller
                  - notification-controller
                  - image-reflector-controller
                  - image-automation-controller
                  - source-watcher
                  type: string
                type: array
              distribution:
                description: The version and the images.
                properties:
                  artifact:
                    description: An OCI artifact with manifests, in place of the bundled ones.
                    pattern: ^oci://.*$
                    type: string
                  artifactPullSecret:
                    description: A Secret for pulling the artifact.
                    type: string
                  imagePullSecret:
                    description: A Secret for pulling the images.
                    type: string
                  registry:
                    description: The registry of the images, such as `ghcr.io/fluxcd`.
                    type: string
                  variant:
                    description: The build of the images, where the registry does not tell.
                    enum:
                    - upstream-alpine
                    - enterprise-alpine
                    - enterprise-distroless
                    - enterprise-distroless-fips
                    type: string
                  version:
                    description: A version or a range, such as `2.x`.
                    type: string
                required:
                - registry
                - version
                type: object
              kustomize:
                description: Changes to the built objects.
                properties:
                  patches:
                    description: Applied in order.
                    items:
                      description: A patch as kustomize takes it.
                      properties:
                        patch:
                          description: A strategic merge patch, or a list of JSON patch operations.
                          type: string
                        target:
                          description: What to patch. Without it, a merge patch names its own object.
                          properties:
                            annotationSelector:
                              description: A selector over annotations.
                              type: string
                            group:
                              description: The API group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            labelSelector:
                              description: A selector over labels.
                              type: string
                            name:
                              description: The name.
                              type: string
                            namespace:
                              description: The namespace.
                              type: string
                            version:
                              description: The API version.
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    type: array
                type: object
              migrateResources:
                default: true
                description: Whether Flux's objects are rewritten at their storage version.
                type: boolean
              sharding:
                description: Further copies of the controllers.
                properties:
                  key:
                    default: sharding.fluxcd.io/key
                    description: The label.
                    type: string
                  shards:
                    description: Its values.
                    items:
                      type: string
                    minItems: 1
                    type: array
                  storage:
                    description: Whether each shard's source controller gets a volume like the main one.
                    enum:
                    - ephemeral
                    - persistent
                    type: string
                required:
                - shards
                type: object
              storage:
                description: A volume for the source controller's artifacts.
                properties:
                  class:
                    description: Its StorageClass.
                    type: string
                  size:
                    description: Its size, such as `10Gi`.
                    type: string
                required:
                - class
                - size
                type: object
              sync:
                description: Where the cluster's own state comes from.
                properties:
                  interval:
                    default: 1m
                    description: The time between fetches.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  kind:
                    description: The kind of the source.
                    enum:
                    - OCIRepository
                    - GitRepository
                    - Bucket
                    type: string
                  name:
                    description: The name of both objects. The default is the namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: the name cannot change
                      rule: self == oldSelf
                  path:
                    description: The directory to apply.
                    type: string
                  provider:
                    description: How the source authenticates.
                    enum:
                    - generic
                    - aws
                    - azure
                    - gcp
                    - github
                    type: string
                  pullSecret:
                    description: A Secret for the source.
                    type: string
                  ref:
                    description: A Git reference, a tag, or a bucket's name.
                    type: string
                  url:
                    description: The repository, or a bucket's endpoint.
                    type: string
                required:
                - kind
                - path
                - ref
                - url
                type: object
                x-kubernetes-validations:
                - message: the provider gcp serves only an OCIRepository or a Bucket
                  rule: "!has(self.provider) || self.provider != 'gcp' || self.kind == 'OCIRepository' || self.kind == 'Bucket'"
                - message: the provider github serves only a GitRepository
                  rule: "!has(self.provider) || self.provider != 'github' || self.kind == 'GitRepository'"
              wait:
                default: true
                description: Whether `Ready` waits until every object is healthy.
                type: boolean
            required:
            - distribution
            type: object
            x-kubernetes-validations:
            - message: persistent shards need storage
              rule: "!has(self.sharding) || !has(self.sharding.storage) || self.sharding.storage != 'persistent' || has(self.storage)"
          status:
            description: What is installed.
            properties:
              components:
                description: The image of each controller.
                items:
                  description: The image that a controller runs.
                  properties:
                    digest:
                      description: Its digest, if it is pinned.
                      type: string
                    name:
                      description: The controller.
                      type: string
                    repository:
                      description: The image without tag and digest.
                      type: string
                    tag:
                      description: Its tag.
                      type: string
                  required:
                  - name
                  - repository
                  - tag
                  type: object
                type: array
              conditions:
                description: "`Ready`, and `Reconciling` or `Stalled` while they hold."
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
              history:
                description: The last five distinct outcomes, newest first.
                items:
                  description: Reconciles of one content that had one outcome.
                  properties:
                    digest:
                      description: The digest of the objects, or of the spec if none could be built.
                      type: string
                    firstReconciled:
                      description: When the first of them ended.
                      format: date-time
                      type: string
                    lastReconciled:
                      description: When the last of them ended.
                      format: date-time
                      type: string
                    lastReconciledDuration:
                      description: How long the last of them took.
                      type: string
                    lastReconciledStatus:
                      description: The reason of `Ready`.
                      type: string
                    metadata:
                      additionalProperties:
                        type: string
                      description: Details of the last of them.
                      type: object
                    totalReconciliations:
                      description: How many there were.
                      format: int64
                      type: integer
                  required:
                  - digest
                  - firstReconciled
                  - lastReconciled
                  - lastReconciledDuration
                  - lastReconciledStatus
                  - totalReconciliations
                  type: object
                type: array
              inventory:
                description: What has been applied.
                properties:
                  entries:
                    description: In the order of applying.
                    items:
                      description: One applied object.
                      properties:
                        id:
                          description: "`<namespace>_<name>_<group>_<Kind>`."
                          type: string
                        v:
                          description: The version of its API.
                          type: string
                      required:
                      - id
                      - v
                      type: object
                    type: array
                required:
                - entries
                type: object
              lastAppliedRevision:
                description: The version and the digest of the last success.
                type: string
              lastArtifactRevision:
                description: The digest of the artifact of the last success.
                type: string
              lastAttemptedRevision:
                description: The version and the digest of the last attempt.
                type: string
              lastHandledForceAt:
                description: The last value of the `forceAt` annotation that was handled.
                type: string
              lastHandledReconcileAt:
                description: The last value of the `requestedAt` annotation that was handled.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be flux
          rule: self.metadata.name == 'flux'
    served: true
    storage: true
    subresources:
      status: {}

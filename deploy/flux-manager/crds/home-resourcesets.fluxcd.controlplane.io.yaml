# For the home cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcesets.fluxcd.controlplane.io
spec:
  group: fluxcd.controlplane.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-appliers
    kind: ResourceSet
    listKind: ResourceSetList
    plural: resourcesets
    shortNames:
    - rset
    singular: resourceset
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
    name: v1
    schema:
      openAPIV3Schema:
        description: Stamps out objects from templates and inputs, and prunes those that go away.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to stamp out, and from which inputs.
            properties:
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
              dependsOn:
                description: Objects that must exist, or be ready, before anything is applied.
                items:
                  description: An object that a ResourceSet waits for.
                  properties:
                    apiVersion:
                      description: Its API version.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if its kind has them. There is no default.
                      type: string
                    ready:
                      description: Whether it must be ready, rather than merely exist.
                      type: boolean
                    readyExpr:
                      description: A CEL expression over its top-level fields that says whether it is ready.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              inputStrategy:
                description: How inputs from several sources are combined. The default is Flatten.
                properties:
                  includeEmptyProviders:
                    description: Whether a source without inputs empties the product. The set itself is a source.
                    type: boolean
                  name:
                    description: Flatten concatenates the sources. Permute takes their Cartesian product.
                    enum:
                    - Flatten
                    - Permute
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: only Permute takes includeEmptyProviders
                  rule: "!has(self.includeEmptyProviders) || self.name == 'Permute'"
              inputs:
                description: Inputs given in place.
                items:
                  additionalProperties:
                    x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              inputsFrom:
                description: Providers in this namespace whose exported inputs are used.
                items:
                  description: Picks providers by name or by labels.
                  properties:
                    apiVersion:
                      description: The API version of the providers.
                      enum:
                      - fluxcd.controlplane.io/v1
                      type: string
                    kind:
                      description: The kind of the providers.
                      enum:
                      - ResourceSetInputProvider
                      type: string
                    name:
                      description: The name of one provider, which must exist.
                      type: string
                    selector:
                      description: The labels of any number of providers.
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
                  x-kubernetes-validations:
                  - message: give a name or a selector
                    rule: has(self.name) || has(self.selector)
                  - message: give a name or a selector, not both
                    rule: "!has(self.name) || !has(self.selector)"
                type: array
              resources:
                description: Objects with template actions in their strings, each rendered for every input.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resourcesTemplate:
                description: A template of a YAML stream, rendered for every input.
                type: string
              serviceAccountName:
                description: The ServiceAccount of this namespace as which the objects are read and written.
                type: string
              steps:
                description: |-
                  Groups of objects, in place of `resources` and `resourcesTemplate`. Each is applied once
                  those before it are healthy.
                items:
                  description: Objects that are applied together.
                  properties:
                    name:
                      description: Its name in messages.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    resources:
                      description: Objects with template actions in their strings, each rendered for every input.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resourcesTemplate:
                      description: A template of a YAML stream, rendered for every input.
                      type: string
                    timeout:
                      description: >-
                        The limit on the wait for its health. The default is the set's
                        `reconcileTimeout`.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give resources or resourcesTemplate
                    rule: has(self.resources) || has(self.resourcesTemplate)
                maxItems: 20
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each step needs a name of its own
                  rule: self.all(s, self.exists_one(t, t.name == s.name))
              wait:
                description: >-
                  Whether `Ready` waits until every object, or every one of the last step, is
                  healthy.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: give steps, or resources and resourcesTemplate, not both
              rule: "!has(self.steps) || (!has(self.resources) && !has(self.resourcesTemplate))"
            - message: give steps, resources or resourcesTemplate
              rule: has(self.steps) || has(self.resources) || has(self.resourcesTemplate)
          status:
            description: What a ResourceSet has done.
            properties:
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
              externalChecksumRefs:
                description: >-
                  The sources of checksums that were read from the cluster, as
                  `Kind/namespace/name`.
                items:
                  type: string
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
                description: The digest of the objects of the last success.
                type: string
              lastHandledReconcileAt:
                description: The last value of the `requestedAt` annotation that was handled.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

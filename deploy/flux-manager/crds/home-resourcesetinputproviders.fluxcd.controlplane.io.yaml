# For the home cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcesetinputproviders.fluxcd.controlplane.io
spec:
  group: fluxcd.controlplane.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: ResourceSetInputProvider
    listKind: ResourceSetInputProviderList
    plural: resourcesetinputproviders
    shortNames:
    - rsip
    singular: resourcesetinputprovider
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
        description: Exports inputs for ResourceSets from a forge, a registry or a service.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Where inputs come from, and which are kept.
            properties:
              certSecretRef:
                description: A Secret in this namespace with `ca.crt`, or `tls.crt` and `tls.key`.
                properties:
                  name:
                    description: Its name.
                    type: string
                required:
                - name
                type: object
              defaultValues:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Values for the keys that an input lacks.
                type: object
              filter:
                description: Which results become inputs.
                properties:
                  excludeBranch:
                    description: Drops branches that match.
                    type: string
                  excludeEnvironment:
                    description: Drops environments that match.
                    type: string
                  excludeTag:
                    description: Drops tags that match.
                    type: string
                  includeBranch:
                    description: Keeps only branches that match.
                    type: string
                  includeEnvironment:
                    description: Keeps only environments that match.
                    type: string
                  includeTag:
                    description: Keeps only tags that match.
                    type: string
                  labels:
                    description: Labels that a request must all have.
                    items:
                      type: string
                    type: array
                  limit:
                    default: 100
                    description: The most inputs to export.
                    format: int64
                    maximum: 10000.0
                    type: integer
                  semver:
                    description: Keeps only tags in this version range, highest first.
                    type: string
                type: object
              insecure:
                description: Allows plain HTTP, and to an OCI registry any certificate.
                type: boolean
              schedule:
                description: When fetching is allowed. Without any, always.
                items:
                  description: Times at which a provider fetches.
                  properties:
                    cron:
                      description: Five cron fields, or a descriptor such as `@daily`.
                      type: string
                    timeZone:
                      default: UTC
                      description: An IANA time zone.
                      type: string
                    window:
                      default: 0s
                      description: How long after each firing a fetch may run. Zero allows it at any time.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                  required:
                  - cron
                  type: object
                type: array
              secretRef:
                description: A Secret in this namespace with credentials.
                properties:
                  name:
                    description: Its name.
                    type: string
                required:
                - name
                type: object
              selectors:
                description: Which ExternalArtifacts are exported.
                items:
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
                    name:
                      description: The name of an artifact, which need not exist.
                      type: string
                    namespace:
                      description: The provider's own by default, and * for all.
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                  - message: give a name or labels, not both
                    rule: "!has(self.name) || (!has(self.matchLabels) && !has(self.matchExpressions))"
                type: array
              serviceAccountName:
                description: The ServiceAccount whose cloud identity, pull Secrets or rights are used.
                type: string
              skip:
                description: Which results keep what was last exported for them.
                properties:
                  labels:
                    description: Skips a result that has one of these labels, or lacks one given as `!label`.
                    items:
                      type: string
                    type: array
                type: object
              type:
                description: What is listed.
                enum:
                - Static
                - GitHubBranch
                - GitHubTag
                - GitHubPullRequest
                - GitLabBranch
                - GitLabTag
                - GitLabMergeRequest
                - GitLabEnvironment
                - AzureDevOpsBranch
                - AzureDevOpsTag
                - AzureDevOpsPullRequest
                - AWSCodeCommitBranch
                - AWSCodeCommitTag
                - AWSCodeCommitPullRequest
                - GiteaBranch
                - GiteaTag
                - GiteaPullRequest
                - OCIArtifactTag
                - ACRArtifactTag
                - ECRArtifactTag
                - GARArtifactTag
                - ExternalService
                - ExternalArtifact
                type: string
              url:
                description: The repository, or the address of the service.
                pattern: ^((http|https|oci)://.*){0,1}$
                type: string
            required:
            - type
            type: object
            x-kubernetes-validations:
            - message: the type Static takes no url
              rule: self.type != 'Static' || !has(self.url)
            - message: the type ExternalArtifact takes no url
              rule: self.type != 'ExternalArtifact' || !has(self.url)
            - message: every type but Static and ExternalArtifact needs a url
              rule: self.type == 'Static' || self.type == 'ExternalArtifact' || has(self.url)
            - message: a forge's url starts with http:// or https://
              rule: "!self.type.startsWith('Git') || self.url.startsWith('http')"
            - message: a forge's url starts with http:// or https://
              rule: "!self.type.startsWith('AzureDevOps') || self.url.startsWith('http://') || self.url.startsWith('https://')"
            - message: CodeCommit's url starts with https://
              rule: "!self.type.startsWith('AWSCodeCommit') || self.url.startsWith('https://')"
            - message: a registry's url starts with oci://
              rule: "!self.type.endsWith('ArtifactTag') || self.url.startsWith('oci')"
            - message: a registry's url names a repository
              rule: "!self.type.endsWith('ArtifactTag') || !self.url.startsWith('oci://') || self.url.substring(6).contains('/')"
            - message: an ExternalService's url starts with http:// or https://
              rule: self.type != 'ExternalService' || self.url.startsWith('http')
            - message: only ExternalService and OCIArtifactTag can be insecure
              rule: "!has(self.insecure) || !self.insecure || self.type == 'ExternalService' || self.type == 'OCIArtifactTag'"
            - message: "an ExternalService over http:// needs insecure: true"
              rule: >-
                self.type != 'ExternalService' || !self.url.startsWith('http://') ||
                (has(self.insecure) && self.insecure)
            - message: >-
                only Azure DevOps, CodeCommit, registries and ExternalArtifact take a
                serviceAccountName
              rule: "!has(self.serviceAccountName) || self.type.startsWith('AzureDevOps') || self.type.startsWith('AWSCodeCommit') || self.type.endsWith('ArtifactTag') || self.type == 'ExternalArtifact'"
            - message: Static, ExternalArtifact and the clouds' services take no certSecretRef
              rule: "!has(self.certSecretRef) || !(self.type == 'Static' || self.type == 'ExternalArtifact' || self.type.startsWith('AzureDevOps') || self.type.startsWith('AWSCodeCommit') || (self.type.endsWith('ArtifactTag') && self.type != 'OCIArtifactTag'))"
            - message: >-
                Static, ExternalArtifact, CodeCommit and the clouds' registries take no
                secretRef
              rule: "!has(self.secretRef) || !(self.type == 'Static' || self.type == 'ExternalArtifact' || self.type.startsWith('AWSCodeCommit') || (self.type.endsWith('ArtifactTag') && self.type != 'OCIArtifactTag'))"
            - message: the type ExternalArtifact needs selectors
              rule: >-
                self.type != 'ExternalArtifact' || (has(self.selectors) && size(self.selectors)
                > 0)
            - message: only the type ExternalArtifact takes selectors
              rule: self.type == 'ExternalArtifact' || !has(self.selectors)
          status:
            description: What a provider has exported.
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
              exportedInputs:
                description: The inputs of the last success.
                items:
                  additionalProperties:
                    x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              lastExportedRevision:
                description: Their digest. It is absent until the first success.
                type: string
              lastHandledForceAt:
                description: The last value of the `forceAt` annotation that was handled.
                type: string
              lastHandledReconcileAt:
                description: The last value of the `requestedAt` annotation that was handled.
                type: string
              nextSchedule:
                description: Present while the provider waits for a schedule.
                properties:
                  cron:
                    description: Five cron fields, or a descriptor such as `@daily`.
                    type: string
                  timeZone:
                    default: UTC
                    description: An IANA time zone.
                    type: string
                  when:
                    description: When it fires.
                    format: date-time
                    type: string
                  window:
                    default: 0s
                    description: How long after each firing a fetch may run. Zero allows it at any time.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                required:
                - cron
                - when
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

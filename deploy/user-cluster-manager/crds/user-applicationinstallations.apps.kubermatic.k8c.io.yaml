# For the user cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applicationinstallations.apps.kubermatic.k8c.io
spec:
  group: apps.kubermatic.k8c.io
  names:
    kind: ApplicationInstallation
    plural: applicationinstallations
    shortNames:
    - appinstall
    singular: applicationinstallation
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Installs one version of an application as a Helm release.
        properties:
          spec:
            description: What to install, and where.
            properties:
              applicationRef:
                description: The entry of the catalogue.
                properties:
                  name:
                    description: The definition's name.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  version:
                    description: One of its versions.
                    pattern: v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?
                    type: string
                required:
                - name
                - version
                type: object
              deployOptions:
                description: Used in place of the definition's default options.
                nullable: true
                properties:
                  helm:
                    description: Options for Helm. They are taken whole, and never merged with others.
                    nullable: true
                    properties:
                      atomic:
                        description: Undoes a failed attempt, and gives up after six. It needs `wait`.
                        nullable: true
                        type: boolean
                      enableDNS:
                        description: Lets the chart's templates look up host names.
                        nullable: true
                        type: boolean
                      timeout:
                        description: How long to wait, such as `5m`.
                        nullable: true
                        type: string
                      wait:
                        description: Waits until the workloads are ready. It needs `timeout`.
                        nullable: true
                        type: boolean
                    type: object
                type: object
              namespace:
                description: The namespace of the release.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to its annotations.
                    type: object
                  create:
                    default: true
                    description: Whether to create it, and to set its labels and annotations.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to its labels.
                    type: object
                  name:
                    description: Its name.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - create
                - name
                type: object
              reconciliationInterval:
                description: >-
                  How often to look for a changed chart or missing objects, such as `10m`. The
                  default is never.
                nullable: true
                type: string
              values:
                description: Overrides of the chart's own values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - applicationRef
            - namespace
            type: object
          status:
            description: How an installation stands.
            nullable: true
            properties:
              applicationVersion:
                description: The definition's entry, as it was last used.
                nullable: true
                properties:
                  template:
                    description: Its chart.
                    properties:
                      source:
                        description: Where the chart is.
                        properties:
                          git:
                            description: A git repository.
                            nullable: true
                            properties:
                              credentials:
                                description: How to sign in.
                                nullable: true
                                properties:
                                  method:
                                    description: Which of the other fields apply.
                                    enum:
                                    - password
                                    - token
                                    - ssh-key
                                    type: string
                                  password:
                                    description: For `password`.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        nullable: true
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                  sshKey:
                                    description: "For `ssh-key`: the private key of user `git`. The key `known_hosts` of its Secret has the hosts' keys."
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        nullable: true
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                  token:
                                    description: For `token`. It is sent as a bearer token.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        nullable: true
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                  username:
                                    description: For `password`.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        nullable: true
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                required:
                                - method
                                type: object
                              path:
                                description: The chart's folder. The default is the root.
                                nullable: true
                                type: string
                              ref:
                                description: What to check out.
                                properties:
                                  branch:
                                    description: A branch's name.
                                    nullable: true
                                    type: string
                                  commit:
                                    description: A full commit id. It must lie on `branch`.
                                    nullable: true
                                    pattern: ^[a-f0-9]{40}$
                                    type: string
                                  tag:
                                    description: A tag's name.
                                    nullable: true
                                    type: string
                                type: object
                              remote:
                                description: The repository, over http, https, ssh or git.
                                minLength: 1
                                type: string
                            required:
                            - ref
                            - remote
                            type: object
                          helm:
                            description: A chart repository or an OCI registry.
                            nullable: true
                            properties:
                              chartName:
                                description: The chart's name there.
                                minLength: 1
                                type: string
                              chartVersion:
                                description: The chart's version there.
                                minLength: 1
                                type: string
                              credentials:
                                description: How to sign in.
                                nullable: true
                                properties:
                                  password:
                                    description: For basic authentication, with `username`.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        nullable: true
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                  registryConfigFile:
                                    description: A Docker `config.json`, for registries.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        nullable: true
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                  username:
                                    description: For basic authentication, with `password`.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        nullable: true
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                type: object
                              url:
                                description: The repository or registry, without the chart's name.
                                pattern: ^(http|https|oci)://.+
                                type: string
                            required:
                            - chartName
                            - chartVersion
                            - url
                            type: object
                        type: object
                      templateCredentials:
                        description: For the dependencies of a chart from git.
                        nullable: true
                        properties:
                          helmCredentials:
                            description: |-
                              A password goes to the host of the git remote, and to the URLs under the key `repositories`
                              of its Secret.
                            nullable: true
                            properties:
                              password:
                                description: For basic authentication, with `username`.
                                nullable: true
                                properties:
                                  key:
                                    description: The key in its data.
                                    type: string
                                  name:
                                    description: The Secret's name.
                                    type: string
                                  optional:
                                    description: "Has no effect: a missing credential is always an error."
                                    nullable: true
                                    type: boolean
                                required:
                                - key
                                type: object
                              registryConfigFile:
                                description: A Docker `config.json`, for registries.
                                nullable: true
                                properties:
                                  key:
                                    description: The key in its data.
                                    type: string
                                  name:
                                    description: The Secret's name.
                                    type: string
                                  optional:
                                    description: "Has no effect: a missing credential is always an error."
                                    nullable: true
                                    type: boolean
                                required:
                                - key
                                type: object
                              username:
                                description: For basic authentication, with `password`.
                                nullable: true
                                properties:
                                  key:
                                    description: The key in its data.
                                    type: string
                                  name:
                                    description: The Secret's name.
                                    type: string
                                  optional:
                                    description: "Has no effect: a missing credential is always an error."
                                    nullable: true
                                    type: boolean
                                required:
                                - key
                                type: object
                            type: object
                        type: object
                    required:
                    - source
                    type: object
                  version:
                    description: What installations name, compared as text.
                    pattern: v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?
                    type: string
                required:
                - template
                - version
                type: object
              conditions:
                additionalProperties:
                  description: One aspect of an installation.
                  properties:
                    lastHeartbeatTime:
                      description: When any of the above last changed.
                      format: date-time
                      nullable: true
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation that it is about.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                  required:
                  - status
                  type: object
                description: "`ManifestsRetrieved` and `Ready`."
                type: object
              failures:
                description: Failed attempts in a row at this generation. Only atomic ones count.
                format: int64
                nullable: true
                type: integer
              helmRelease:
                description: The release, if there is one.
                nullable: true
                properties:
                  info:
                    description: What Helm says of it.
                    nullable: true
                    properties:
                      deleted:
                        description: When it was uninstalled.
                        format: date-time
                        nullable: true
                        type: string
                      description:
                        description: What happened.
                        nullable: true
                        type: string
                      firstDeployed:
                        description: When the release was installed.
                        format: date-time
                        nullable: true
                        type: string
                      lastDeployed:
                        description: When this revision was made.
                        format: date-time
                        nullable: true
                        type: string
                      notes:
                        description: The chart's rendered notes.
                        nullable: true
                        type: string
                      status:
                        description: Such as `deployed` or `failed`.
                        nullable: true
                        type: string
                    type: object
                  name:
                    description: The release's name.
                    nullable: true
                    type: string
                  version:
                    description: The revision's number.
                    format: int64
                    nullable: true
                    type: integer
                type: object
              method:
                description: How it is installed.
                enum:
                - helm
                type: string
            required:
            - method
            type: object
        required:
        - spec
        title: ApplicationInstallation
        type: object
    served: true
    storage: true
    subresources:
      status: {}

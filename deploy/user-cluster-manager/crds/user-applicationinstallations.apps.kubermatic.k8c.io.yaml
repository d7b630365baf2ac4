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
    listKind: ApplicationInstallationList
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
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to install, and where.
            properties:
              applicationRef:
                description: The entry of the catalogue.
                properties:
                  name:
                    description: The definition's name.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  version:
                    description: One of its versions.
                    pattern: >-
                      v?([0-9]+)(\.[0-9]+)?(\.[0-9]+)?(-([0-9A-Za-z\-]+(\.[0-9A-Za-z\-]+)*))?(\+([0-9A-Za-z\-]+(\.[0-9A-Za-z\-]+)*))?
                    type: string
                required:
                - name
                - version
                type: object
              deployOptions:
                description: Used in place of the definition's default options.
                properties:
                  helm:
                    description: Options for Helm. They are taken whole, and never merged with others.
                    properties:
                      atomic:
                        description: Undoes a failed attempt, and gives up after six. It needs `wait`.
                        type: boolean
                      enableDNS:
                        description: Lets the chart's templates look up host names.
                        type: boolean
                      timeout:
                        description: How long to wait, such as `5m`.
                        type: string
                      wait:
                        description: Waits until the workloads are ready. It needs `timeout`.
                        type: boolean
                    type: object
                type: object
              namespace:
                description: The namespace of the release. The platform's webhook fills it in.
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
                    pattern: ^(|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)
                    type: string
                required:
                - create
                - name
                type: object
              reconciliationInterval:
                description: >-
                  How often to look for a changed chart or missing objects, such as `10m`. The
                  default is never.
                type: string
              values:
                description: >-
                  Overrides of the chart's own values. Strings may hold Go template actions over
                  `.Cluster`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesBlock:
                description: The same as YAML text, which keeps its comments. Set only one of the two.
                type: string
            required:
            - applicationRef
            type: object
          status:
            description: How an installation stands.
            properties:
              applicationVersion:
                description: The definition's entry, as it was last used.
                properties:
                  template:
                    description: Its chart.
                    properties:
                      source:
                        description: Where the chart is.
                        properties:
                          git:
                            description: A git repository.
                            properties:
                              credentials:
                                description: How to sign in.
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
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        default: ""
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  sshKey:
                                    description: "For `ssh-key`: the private key of user `git`. The key `known_hosts` of its Secret has the hosts' keys."
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        default: ""
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  token:
                                    description: For `token`. It is sent as a bearer token.
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        default: ""
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  username:
                                    description: For `password`.
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        default: ""
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                    x-kubernetes-map-type: atomic
                                required:
                                - method
                                type: object
                              path:
                                description: The chart's folder. The default is the root.
                                type: string
                              ref:
                                description: What to check out.
                                properties:
                                  branch:
                                    description: A branch's name.
                                    type: string
                                  commit:
                                    description: A full commit id. It must lie on `branch`.
                                    pattern: ^[a-f0-9]{40}$
                                    type: string
                                  tag:
                                    description: A tag's name.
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
                                properties:
                                  password:
                                    description: For basic authentication, with `username`.
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        default: ""
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  registryConfigFile:
                                    description: A Docker `config.json`, for registries.
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        default: ""
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  username:
                                    description: For basic authentication, with `password`.
                                    properties:
                                      key:
                                        description: The key in its data.
                                        type: string
                                      name:
                                        default: ""
                                        description: The Secret's name.
                                        type: string
                                      optional:
                                        description: "Has no effect: a missing credential is always an error."
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              insecure:
                                description: Accepts any certificate from the repository or registry.
                                type: boolean
                              plainHTTP:
                                description: Reaches a registry without TLS.
                                type: boolean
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
                        properties:
                          helmCredentials:
                            description: |-
                              A password goes to the host of the git remote, and to the URLs under the key `repositories`
                              of its Secret.
                            properties:
                              password:
                                description: For basic authentication, with `username`.
                                properties:
                                  key:
                                    description: The key in its data.
                                    type: string
                                  name:
                                    default: ""
                                    description: The Secret's name.
                                    type: string
                                  optional:
                                    description: "Has no effect: a missing credential is always an error."
                                    type: boolean
                                required:
                                - key
                                type: object
                                x-kubernetes-map-type: atomic
                              registryConfigFile:
                                description: A Docker `config.json`, for registries.
                                properties:
                                  key:
                                    description: The key in its data.
                                    type: string
                                  name:
                                    default: ""
                                    description: The Secret's name.
                                    type: string
                                  optional:
                                    description: "Has no effect: a missing credential is always an error."
                                    type: boolean
                                required:
                                - key
                                type: object
                                x-kubernetes-map-type: atomic
                              username:
                                description: For basic authentication, with `password`.
                                properties:
                                  key:
                                    description: The key in its data.
                                    type: string
                                  name:
                                    default: ""
                                    description: The Secret's name.
                                    type: string
                                  optional:
                                    description: "Has no effect: a missing credential is always an error."
                                    type: boolean
                                required:
                                - key
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                        type: object
                    required:
                    - source
                    type: object
                  version:
                    description: What installations name, compared as text.
                    pattern: >-
                      v?([0-9]+)(\.[0-9]+)?(\.[0-9]+)?(-([0-9A-Za-z\-]+(\.[0-9A-Za-z\-]+)*))?(\+([0-9A-Za-z\-]+(\.[0-9A-Za-z\-]+)*))?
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
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation that it is about.
                      format: int64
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
                type: integer
              helmRelease:
                description: The release, if there is one.
                properties:
                  info:
                    description: What Helm says of it.
                    properties:
                      deleted:
                        description: When it was uninstalled.
                        format: date-time
                        type: string
                      description:
                        description: What happened.
                        type: string
                      firstDeployed:
                        description: When the release was installed.
                        format: date-time
                        type: string
                      lastDeployed:
                        description: When this revision was made.
                        format: date-time
                        type: string
                      notes:
                        description: The chart's rendered notes.
                        type: string
                      status:
                        description: Such as `deployed` or `failed`.
                        enum:
                        - unknown
                        - deployed
                        - uninstalled
                        - superseded
                        - failed
                        - uninstalling
                        - pending-install
                        - pending-upgrade
                        - pending-rollback
                        type: string
                    type: object
                  name:
                    description: The release's name.
                    type: string
                  version:
                    description: The revision's number.
                    format: int64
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
        type: object
    served: true
    storage: true
    subresources:
      status: {}

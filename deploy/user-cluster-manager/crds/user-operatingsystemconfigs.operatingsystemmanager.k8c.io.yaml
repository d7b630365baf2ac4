# For the user cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatingsystemconfigs.operatingsystemmanager.k8c.io
spec:
  group: operatingsystemmanager.k8c.io
  names:
    kind: OperatingSystemConfig
    listKind: OperatingSystemConfigList
    plural: operatingsystemconfigs
    shortNames:
    - osc
    singular: operatingsystemconfig
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              bootstrapConfig:
                properties:
                  files:
                    items:
                      properties:
                        content:
                          properties:
                            inline:
                              properties:
                                data:
                                  type: string
                                encoding:
                                  type: string
                              required:
                              - data
                              type: object
                          type: object
                        path:
                          type: string
                        permissions:
                          default: 644
                          format: int32
                          type: integer
                      required:
                      - content
                      - path
                      type: object
                    type: array
                  modules:
                    properties:
                      bootcmd:
                        items:
                          type: string
                        type: array
                      rh_subscription:
                        additionalProperties:
                          type: string
                        type: object
                      runcmd:
                        items:
                          type: string
                        type: array
                      yum_repo_dir:
                        type: string
                      yum_repos:
                        additionalProperties:
                          additionalProperties:
                            type: string
                          type: object
                        type: object
                    type: object
                  units:
                    items:
                      properties:
                        content:
                          type: string
                        dropIns:
                          items:
                            properties:
                              content:
                                type: string
                              name:
                                type: string
                            required:
                            - content
                            - name
                            type: object
                          type: array
                        enable:
                          type: boolean
                        mask:
                          type: boolean
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  userSSHKeys:
                    items:
                      type: string
                    type: array
                type: object
              cloudProvider:
                properties:
                  name:
                    enum:
                    - aws
                    - azure
                    - digitalocean
                    - edge
                    - gce
                    - hetzner
                    - kubevirt
                    - linode
                    - nutanix
                    - openstack
                    - equinixmetal
                    - vsphere
                    - fake
                    - alibaba
                    - anexia
                    - scaleway
                    - baremetal
                    - external
                    - vmware-cloud-director
                    - opennebula
                    type: string
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - name
                type: object
              osName:
                enum:
                - flatcar
                - rhel
                - ubuntu
                - amzn2
                - rockylinux
                type: string
              osVersion:
                type: string
              provisioningConfig:
                properties:
                  files:
                    items:
                      properties:
                        content:
                          properties:
                            inline:
                              properties:
                                data:
                                  type: string
                                encoding:
                                  type: string
                              required:
                              - data
                              type: object
                          type: object
                        path:
                          type: string
                        permissions:
                          default: 644
                          format: int32
                          type: integer
                      required:
                      - content
                      - path
                      type: object
                    type: array
                  modules:
                    properties:
                      bootcmd:
                        items:
                          type: string
                        type: array
                      rh_subscription:
                        additionalProperties:
                          type: string
                        type: object
                      runcmd:
                        items:
                          type: string
                        type: array
                      yum_repo_dir:
                        type: string
                      yum_repos:
                        additionalProperties:
                          additionalProperties:
                            type: string
                          type: object
                        type: object
                    type: object
                  units:
                    items:
                      properties:
                        content:
                          type: string
                        dropIns:
                          items:
                            properties:
                              content:
                                type: string
                              name:
                                type: string
                            required:
                            - content
                            - name
                            type: object
                          type: array
                        enable:
                          type: boolean
                        mask:
                          type: boolean
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  userSSHKeys:
                    items:
                      type: string
                    type: array
                type: object
              provisioningUtility:
                default: cloud-init
                enum:
                - cloud-init
                - ignition
                type: string
            required:
            - bootstrapConfig
            - cloudProvider
            - osName
            - osVersion
            - provisioningConfig
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true

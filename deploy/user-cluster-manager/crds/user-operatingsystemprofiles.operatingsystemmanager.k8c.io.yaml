# For the user cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatingsystemprofiles.operatingsystemmanager.k8c.io
spec:
  group: operatingsystemmanager.k8c.io
  names:
    kind: OperatingSystemProfile
    listKind: OperatingSystemProfileList
    plural: operatingsystemprofiles
    shortNames:
    - osp
    singular: operatingsystemprofile
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true

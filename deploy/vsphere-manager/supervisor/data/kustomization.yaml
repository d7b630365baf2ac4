# Deleting this base takes every VM with it: see docs/managers/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../../crds
patches:
  # Leaves out the govmomi CRDs.
  - target: {kind: CustomResourceDefinition, name: '[a-z]+\.infrastructure\.cluster\.x-k8s\.io'}
    patch: '{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}'

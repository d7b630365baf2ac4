# Deleting this base takes every MultiClusterService with it: see docs/managers/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crds
patches:
  # Leaves out the hub's CRDs.
  - target: {kind: CustomResourceDefinition, name: 'internalmemberclusters\..*'}
    patch: '{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}'

# Deleting this base takes every member's record with it: see docs/managers/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleet-member-east
resources:
  - namespace.yaml
  - ../../crds
patches:
  # Leaves out the member's CRDs.
  - target: {kind: CustomResourceDefinition, name: '.*\.networking\.fleet\.azure\.com'}
    patch: '{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}'

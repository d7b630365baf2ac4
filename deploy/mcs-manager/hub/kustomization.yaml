# For a hub that runs no fleet yet, and the member "east".
# A plain `kubectl delete --kustomize` takes every member's record with it: see docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleet-member-east
resources:
  - namespace.yaml
  - ../crds
  - rbac.yaml
patches:
  # Leaves out the member's CRDs.
  - target: {kind: CustomResourceDefinition, name: '.*\.networking\.fleet\.azure\.com'}
    patch: '{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}'

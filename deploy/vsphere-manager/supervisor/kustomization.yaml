# For supervisor mode.
# A plain `kubectl delete --kustomize` takes every VM with it: see docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../common
  - ../crds
  - rbac-supervisor.yaml
  - webhooks-supervisor.yaml
patches:
  # Leaves out the govmomi CRDs.
  - target: {kind: CustomResourceDefinition, name: '[a-z]+\.infrastructure\.cluster\.x-k8s\.io'}
    patch: '{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}'

# Deleting this base takes Flux and all generated objects with it: see docs/managers/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crds

# Deleting this base takes etcd and the WAL-G key with it: see docs/managers/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml

# Written by the command `manifests`; do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
patches:
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: internalmemberclusters.cluster.kubernetes-fleet.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: internalmemberclusters.fleet.azure.com
resources:
- namespace.yaml
- ../crds

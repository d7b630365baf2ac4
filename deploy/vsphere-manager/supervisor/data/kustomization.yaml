# Written by the command `manifests`; do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
patches:
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vsphereclusters.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vsphereclusteridentities.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vsphereclustertemplates.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vspheredeploymentzones.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vspherefailuredomains.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vspheremachines.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vspheremachinetemplates.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vspherevms.infrastructure.cluster.x-k8s.io
resources:
- namespace.yaml
- ../../crds

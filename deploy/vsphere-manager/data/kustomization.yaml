# Written by the command `manifests`; do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
patches:
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: providerserviceaccounts.vmware.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vsphereclusters.vmware.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vsphereclustertemplates.vmware.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vspheremachines.vmware.infrastructure.cluster.x-k8s.io
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: vspheremachinetemplates.vmware.infrastructure.cluster.x-k8s.io
resources:
- namespace.yaml
- ../crds

# Written by the command `manifests`; do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleet-member-east
patches:
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: multiclusterservices.networking.fleet.azure.com
- patch: "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}"
  target:
    kind: CustomResourceDefinition
    name: serviceimports.networking.fleet.azure.com
resources:
- namespace.yaml
- ../../crds

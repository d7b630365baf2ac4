# For the member cluster.
# A plain `kubectl delete --kustomize` takes every MultiClusterService with it: see docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds
  - member-rbac.yaml
  - deployment.yaml
patches:
  # Leaves out the hub's CRDs.
  - target: {kind: CustomResourceDefinition, name: 'internalmemberclusters\..*'}
    patch: '{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}'
images:
  - name: mcs-manager
    newName: registry.example.com/mcs-manager
    newTag: 0.1.0

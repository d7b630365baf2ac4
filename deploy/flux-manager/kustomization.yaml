# A plain `kubectl delete --kustomize` takes Flux and all generated objects with it: see docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds
  - rbac.yaml
  - deployment.yaml
  - service.yaml
images:
  - name: flux-manager
    newName: registry.example.com/flux-manager
    newTag: 0.1.0

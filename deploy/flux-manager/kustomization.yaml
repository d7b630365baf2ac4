# Apply data/ first, which has the Namespace and the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
  - service.yaml
images:
  - name: flux-manager
    newName: registry.example.com/flux-manager
    newTag: 0.1.0

# The namespace and the CRDs are left out, so that `kubectl delete --kustomize`
# takes neither Flux nor any generated object with it.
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

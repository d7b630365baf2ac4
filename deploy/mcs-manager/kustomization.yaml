# The member's part. The namespace and the CRDs are left out, so that
# `kubectl delete --kustomize` takes no user's object with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - member-rbac.yaml
  - deployment.yaml
images:
  - name: mcs-manager
    newName: registry.example.com/mcs-manager
    newTag: 0.1.0

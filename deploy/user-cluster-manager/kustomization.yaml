# For the seed, and the tenant "demo". The namespace and the CRDs there are the platform's.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - seed-rbac.yaml
  - deployment.yaml
images:
  - name: user-cluster-manager
    newName: registry.example.com/user-cluster-manager
    newTag: 0.1.0

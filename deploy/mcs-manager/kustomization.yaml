# For the member cluster.
# Apply data/ first, which has the Namespace and the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - member-rbac.yaml
  - deployment.yaml
images:
  - name: mcs-manager
    newName: registry.example.com/mcs-manager
    newTag: 0.1.0

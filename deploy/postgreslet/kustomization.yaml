# For the service cluster.
# Apply data/ first, which has the Namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service-rbac.yaml
  - confinement.yaml
  - deployment.yaml
  - webhook.yaml
images:
  - name: postgreslet
    newName: registry.example.com/postgreslet
    newTag: 0.1.0

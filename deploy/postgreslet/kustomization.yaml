# The service cluster's part. The namespaces and the CRDs are left out, so that
# `kubectl delete --kustomize` takes no database with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service-rbac.yaml
  - deployment.yaml
  - webhook.yaml
images:
  - name: postgreslet
    newName: registry.example.com/postgreslet
    newTag: 0.1.0

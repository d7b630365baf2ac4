# For the service cluster.
# A plain `kubectl delete --kustomize` takes etcd and the WAL-G key with it: see docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - service-rbac.yaml
  - deployment.yaml
  - webhook.yaml
images:
  - name: postgreslet
    newName: registry.example.com/postgreslet
    newTag: 0.1.0

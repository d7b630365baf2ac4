# Govmomi mode. For supervisor mode, list webhooks-supervisor.yaml instead, or both for both.
# The namespace and the CRDs are left out, so that `kubectl delete --kustomize` takes no
# cluster with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
  - certificate.yaml
  - webhooks-govmomi.yaml
images:
  - name: vsphere-manager
    newName: registry.example.com/vsphere-manager
    newTag: 0.1.0

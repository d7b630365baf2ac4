# What both modes need. It is part of their bases.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
  - certificate.yaml
images:
  - name: vsphere-manager
    newName: registry.example.com/vsphere-manager
    newTag: 0.1.0

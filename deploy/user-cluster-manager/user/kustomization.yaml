# For the user cluster. The manager installs the CRDs that its flags call for.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml

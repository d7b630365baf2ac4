# For the control cluster.
# Apply data/ first, which has the Namespace and the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml

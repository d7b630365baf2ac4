# For the KubeVirt cluster, in the namespace of the tenant's virtual machines.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml

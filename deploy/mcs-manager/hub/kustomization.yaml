# For a hub that runs no fleet yet, and the member "east".
# Apply data/ first, which has the Namespace and the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleet-member-east
resources:
  - rbac.yaml

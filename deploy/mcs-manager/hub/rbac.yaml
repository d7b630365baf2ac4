# For the hub, once for each member:
#   kubectl apply --namespace fleet-member-<name> --filename rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mcs-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mcs-manager
rules:
  - apiGroups: [cluster.kubernetes-fleet.io, fleet.azure.com]
    resources: [internalmemberclusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.kubernetes-fleet.io, fleet.azure.com]
    resources: [internalmemberclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mcs-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mcs-manager
subjects:
  - kind: ServiceAccount
    name: mcs-manager

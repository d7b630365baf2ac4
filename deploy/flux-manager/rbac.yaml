# The manager installs Flux, which is bound to cluster-admin, and nobody can grant
# more than they hold. Confine ResourceSets with --default-service-account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flux-operator
  namespace: flux-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flux-operator-cluster-admin
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: flux-operator, namespace: flux-system}
---
# Lets whoever may view a namespace view its ResourceSets and providers. Writing
# them is not handed out: without a default account, a set acts as the manager.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flux-operator-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [fluxcd.controlplane.io]
    resources: [resourcesets, resourcesetinputproviders]
    verbs: [get, list, watch]

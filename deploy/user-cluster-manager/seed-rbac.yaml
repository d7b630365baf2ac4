# What the manager of the tenant "demo" may do on the seed.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: user-cluster-manager
  namespace: cluster-demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: user-cluster-manager
  namespace: cluster-demo
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [kubermatic.k8c.io]
    resources: [constraints]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubermatic.k8c.io]
    resources: [addons]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: user-cluster-manager
  namespace: cluster-demo
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: user-cluster-manager}
subjects:
  - {kind: ServiceAccount, name: user-cluster-manager, namespace: cluster-demo}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: user-cluster-manager:demo
rules:
  # The manager selects its Cluster by name, so it needs no sight of other tenants.
  - apiGroups: [kubermatic.k8c.io]
    resources: [clusters]
    resourceNames: [demo]
    verbs: [get, list, watch]
  - apiGroups: [kubermatic.k8c.io]
    resources: [clusters/status]
    resourceNames: [demo]
    verbs: [patch]
  - apiGroups: [apps.kubermatic.k8c.io]
    resources: [applicationdefinitions]
    verbs: [get, list, watch]
  # Its annotation names the platform's release.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [clusters.kubermatic.k8c.io]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: user-cluster-manager:demo
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "user-cluster-manager:demo"}
subjects:
  - {kind: ServiceAccount, name: user-cluster-manager, namespace: cluster-demo}

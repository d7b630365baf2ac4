apiVersion: v1
kind: Namespace
metadata: {name: allowances}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: allowances}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: allowances}
rules:
  - {apiGroups: [example.com], resources: [allowances], verbs: [get, list, watch, patch]}
  - {apiGroups: [example.com], resources: [allowances/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: allowances}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: allowances}
subjects: [{kind: ServiceAccount, name: operator, namespace: allowances}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: election, namespace: allowances}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: election, namespace: allowances}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: election}
subjects: [{kind: ServiceAccount, name: operator, namespace: allowances}]

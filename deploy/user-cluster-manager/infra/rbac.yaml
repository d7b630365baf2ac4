# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: user-cluster-manager-infra
  namespace: cluster-demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: user-cluster-manager-infra
  namespace: cluster-demo
rules:
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachineinstances
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: user-cluster-manager-infra
  namespace: cluster-demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: user-cluster-manager-infra
subjects:
- kind: ServiceAccount
  name: user-cluster-manager-infra
  namespace: cluster-demo

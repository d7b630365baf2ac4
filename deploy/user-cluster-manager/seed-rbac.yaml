# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: user-cluster-manager
  namespace: cluster-demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: user-cluster-manager:demo
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusters.kubermatic.k8c.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - apps.kubermatic.k8c.io
  resources:
  - applicationdefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubermatic.k8c.io
  resourceNames:
  - demo
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubermatic.k8c.io
  resourceNames:
  - demo
  resources:
  - clusters/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: user-cluster-manager:demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: user-cluster-manager:demo
subjects:
- kind: ServiceAccount
  name: user-cluster-manager
  namespace: cluster-demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: user-cluster-manager
  namespace: cluster-demo
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - ca
  - cloud-config
  - cloud-config-csi
  - mla-gateway-ca
  - openvpn-ca
  - usersshkeys
  resources:
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - kubermatic.k8c.io
  resources:
  - addons
  verbs:
  - delete
  - get
- apiGroups:
  - kubermatic.k8c.io
  resources:
  - constraints
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - kubermatic.k8c.io
  resources:
  - constraints/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: user-cluster-manager
  namespace: cluster-demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: user-cluster-manager
subjects:
- kind: ServiceAccount
  name: user-cluster-manager
  namespace: cluster-demo

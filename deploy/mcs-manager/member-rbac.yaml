# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mcs-manager
  namespace: fleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mcs-manager
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - networking.fleet.azure.com
  resources:
  - serviceimports
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - networking.fleet.azure.com
  resources:
  - multiclusterservices
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - networking.fleet.azure.com
  resources:
  - multiclusterservices/status
  verbs:
  - patch
- apiGroups:
  - networking.fleet.azure.com
  resources:
  - multiclusterservices/finalizers
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mcs-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mcs-manager
subjects:
- kind: ServiceAccount
  name: mcs-manager
  namespace: fleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mcs-manager
  namespace: fleet-system
rules:
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mcs-manager
  namespace: fleet-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mcs-manager
subjects:
- kind: ServiceAccount
  name: mcs-manager
  namespace: fleet-system

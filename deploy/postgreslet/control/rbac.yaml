# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: postgreslet-control
  namespace: postgreslet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: postgreslet-control
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - database.fits.cloud
  resources:
  - postgres
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - database.fits.cloud
  resources:
  - postgres/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: postgreslet-control-postgreslet-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: postgreslet-control
subjects:
- kind: ServiceAccount
  name: postgreslet-control
  namespace: postgreslet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: postgreslet-control
  namespace: postgreslet-system
rules:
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
  name: postgreslet-control
  namespace: postgreslet-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: postgreslet-control
subjects:
- kind: ServiceAccount
  name: postgreslet-control
  namespace: postgreslet-system

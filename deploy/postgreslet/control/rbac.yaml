# For the control cluster. The Lease is in the namespace that is named like the Pod's, so
# installations that share a control cluster each need a copy with a namespace of their own.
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
  - apiGroups: [database.fits.cloud]
    resources: [postgres]
    verbs: [get, list, watch, patch]
  - apiGroups: [database.fits.cloud]
    resources: [postgres/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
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
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, watch, create, update]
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

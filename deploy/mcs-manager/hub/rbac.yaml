# Written by the command `manifests`; do not edit.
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
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - cluster.kubernetes-fleet.io
  resources:
  - internalmemberclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.kubernetes-fleet.io
  resources:
  - internalmemberclusters/status
  verbs:
  - patch
- apiGroups:
  - fleet.azure.com
  resources:
  - internalmemberclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - fleet.azure.com
  resources:
  - internalmemberclusters/status
  verbs:
  - patch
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

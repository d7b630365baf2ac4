# Written by the command `manifests`; do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-manager-govmomi
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - vsphereclusteridentities.infrastructure.cluster.x-k8s.io
  - vsphereclusters.infrastructure.cluster.x-k8s.io
  - vsphereclustertemplates.infrastructure.cluster.x-k8s.io
  - vspheredeploymentzones.infrastructure.cluster.x-k8s.io
  - vspherefailuredomains.infrastructure.cluster.x-k8s.io
  - vspheremachines.infrastructure.cluster.x-k8s.io
  - vspheremachinetemplates.infrastructure.cluster.x-k8s.io
  - vspherevms.infrastructure.cluster.x-k8s.io
  resources:
  - customresourcedefinitions
  - customresourcedefinitions/status
  verbs:
  - patch
- apiGroups:
  - controlplane.cluster.x-k8s.io
  resources:
  - kubeadmcontrolplanes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - vspherevms
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - vspherefailuredomains
  - vspheremachines
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - vsphereclustertemplates
  verbs:
  - get
  - list
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - vsphereclusteridentities
  - vsphereclusters
  - vspheredeploymentzones
  - vspheremachinetemplates
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - vsphereclusteridentities/status
  - vsphereclusters/status
  - vspheredeploymentzones/status
  - vspheremachines/status
  - vspherevms/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - vspheremachines/finalizers
  - vspherevms/finalizers
  verbs:
  - update
- apiGroups:
  - ipam.cluster.x-k8s.io
  resources:
  - ipaddressclaims
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ipam.cluster.x-k8s.io
  resources:
  - ipaddresses
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-system-manager-govmomi
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capv-manager-govmomi
subjects:
- kind: ServiceAccount
  name: capv-controller-manager
  namespace: capv-system

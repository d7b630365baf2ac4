# Written by the command `manifests`; do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-manager-supervisor
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - create
  - get
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - create
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - cluster-info
  - nsx-ncp-version-config
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - kube-apiserver-lb-svc
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - providerserviceaccounts.vmware.infrastructure.cluster.x-k8s.io
  - vsphereclusters.vmware.infrastructure.cluster.x-k8s.io
  - vsphereclustertemplates.vmware.infrastructure.cluster.x-k8s.io
  - vspheremachines.vmware.infrastructure.cluster.x-k8s.io
  - vspheremachinetemplates.vmware.infrastructure.cluster.x-k8s.io
  resources:
  - customresourcedefinitions
  - customresourcedefinitions/status
  verbs:
  - patch
- apiGroups:
  - crd.nsx.vmware.com
  resources:
  - subnetsets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - netoperator.vmware.com
  resources:
  - networks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - roles
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - topology.tanzu.vmware.com
  resources:
  - availabilityzones
  - zones
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - vmoperator.vmware.com
  resources:
  - virtualmachinegroups
  - virtualmachines
  - virtualmachinesetresourcepolicies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - vmoperator.vmware.com
  resources:
  - virtualmachineservices
  verbs:
  - create
  - get
  - list
  - watch
- apiGroups:
  - vmoperator.vmware.com
  resources:
  - clustervirtualmachineimages
  - virtualmachineclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - vmware.com
  resources:
  - virtualnetworks
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - vmware.infrastructure.cluster.x-k8s.io
  resources:
  - vspheremachines
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - vmware.infrastructure.cluster.x-k8s.io
  resources:
  - providerserviceaccounts
  - vsphereclusters
  - vsphereclustertemplates
  - vspheremachinetemplates
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - vmware.infrastructure.cluster.x-k8s.io
  resources:
  - providerserviceaccounts/status
  - vsphereclusters/status
  - vspheremachines/status
  - vspheremachinetemplates/status
  verbs:
  - patch
- apiGroups:
  - vmware.infrastructure.cluster.x-k8s.io
  resources:
  - providerserviceaccounts/finalizers
  - vspheremachines/finalizers
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-system-manager-supervisor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capv-manager-supervisor
subjects:
- kind: ServiceAccount
  name: capv-controller-manager
  namespace: capv-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
  name: capv-supervisor-for-cluster-api
rules:
- apiGroups:
  - vmware.infrastructure.cluster.x-k8s.io
  resources:
  - vsphereclusters
  - vsphereclustertemplates
  - vspheremachines
  - vspheremachinetemplates
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
